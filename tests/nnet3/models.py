"""Small nnet3 models that real Kaldi initialises and runs.

`python -m tests.nnet3.models` stores one of them again with Kaldi's answer, to test without Kaldi.
"""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from chaincore.kaldi import ChainExample
from tests.outside import kaldi_program

STORED_MODEL = Path(__file__).with_name("all_parts.raw")
STORED_ANSWER = Path(__file__).with_name("all_parts.npy")
INPUTS = "input-node name=input dim=12\ninput-node name=ivector dim=4\n"

AFFINE = "input-dim=12 output-dim=12"
CONVOLUTION = "TimeHeightConvolution num-filters-in=2 height-in=6"
SAME_SIZE = f"{CONVOLUTION} num-filters-out=2 height-out=6"

# Each takes 12 dimensions.
COMPONENTS = {
    "affine": "Affine input-dim=12 output-dim=5 orthonormal-constraint=1",
    "natural": f"NaturalGradientAffine {AFFINE} l2-regularize=0.1 learning-rate-factor=2",
    "fixed": "FixedAffine input-dim=12 output-dim=20",
    "linear": f"Linear {AFFINE} orthonormal-constraint=-1 max-change=1",
    "tdnn": f"Tdnn {AFFINE} time-offsets=-2,0,1",
    "tdnn-narrow": "Tdnn input-dim=12 output-dim=3 time-offsets=-3,0 use-bias=false",
    "tdnn-shifted": "Tdnn input-dim=12 output-dim=3 time-offsets=2",
    "relu": "RectifiedLinear dim=12 block-dim=4 self-repair-scale=1e-5",
    "batchnorm": "BatchNorm dim=12",
    "batchnorm-blocks": "BatchNorm dim=12 block-dim=2 target-rms=0.5 epsilon=0.1",
    "normalize": "Normalize dim=12 target-rms=0.5",
    "normalize-log": "Normalize dim=12 block-dim=3 target-rms=2 add-log-stddev=true",
    "dropout": "Dropout dim=12 dropout-proportion=0.25 dropout-per-frame=true",
    "general-dropout": "GeneralDropout dim=12 dropout-proportion=0.25 continuous=true",
    "frequency-mask": "GeneralDropout dim=12 specaugment-max-proportion=0.5"
    " specaugment-max-regions=2",
    "time-mask": "SpecAugmentTimeMask dim=12 zeroed-proportion=0.2",
    "no-op": "NoOp dim=12 backprop-scale=0.5",
    "permute": "Permute column-map=3,0,1,2,11,10,4,9,5,8,6,7",
    "scale": "PerElementScale dim=12 param-mean=0 param-stddev=1",
    "natural-scale": "NaturalGradientPerElementScale dim=12 param-mean=2 param-stddev=0.3",
    "fixed-scale": "FixedScale dim=12",
    "offset": "PerElementOffset dim=12 block-dim=4 param-stddev=1",
    "fixed-bias": "FixedBias dim=12",
    "scale-and-offset": "ScaleAndOffset dim=12 block-dim=6",
    "log-softmax": "LogSoftmax dim=12",
    "conv": f"{SAME_SIZE} time-offsets=-1,0,1 height-offsets=-1,0,1",
    "conv-strided": f"{CONVOLUTION} num-filters-out=5 height-out=3 height-subsample-out=2"
    " time-offsets=-3,0,3 height-offsets=-1,0,1",
    "conv-cropped": f"{CONVOLUTION} num-filters-out=3 height-out=2"
    " time-offsets=-2,1 height-offsets=1,3",
    "conv-irregular": f"{SAME_SIZE} offsets=-3,-2;0,0;0,1;1,-1",
    "conv-optional": f"{SAME_SIZE} time-offsets=-15,0,14 required-time-offsets=0"
    " height-offsets=-1,0,1",
}

DESCRIPTORS = [
    "Append(Offset(input, -1), input, Offset(input, 2, 0))",
    "Scale(0.66, Sum(input, Offset(input, 3), Offset(input, 1)))",
    "Append(input, ReplaceIndex(ivector, t, 0), ReplaceIndex(input, x, 0))",
    "Append(Offset(Round(input, 4), -2), Round(Offset(input, -2), 4))",
    "Append(Sum(input, Const(1.5, 12)), Const(-2, 3))",
    "IfDefined(Offset(input, -20))",
    "Sum(input, IfDefined(Offset(input, 500)))",
    "IfDefined(Append(Offset(input, -20), Offset(input, 20), ivector))",
    "IfDefined(Sum(Offset(input, -14), Offset(input, 14)))",
]


def layer(name, component, source):
    kind, options = component.split(maxsplit=1)
    return (
        f"component name={name} type={kind}Component {options}\n"
        f"component-node name={name} component={name} input={source}\n"
    )


def chain(*names):
    """The config of these COMPONENTS, one after another."""
    lines, source = [INPUTS], "input"
    for position, name in enumerate(names):
        lines.append(layer(f"{name}.{position}", COMPONENTS[name], source))
        source = f"{name}.{position}"
    return "".join([*lines, f"output-node name=output input={source}\n"])


def all_parts():
    """Every component and descriptor side by side, after a layer that absorbs its followers."""
    stem = chain("tdnn", "relu", "batchnorm").rpartition("output-node")[0]
    layers = [layer(name, component, "batchnorm.2") for name, component in COMPONENTS.items()]
    columns = "dim-range-node name=columns input-node=natural dim-offset=2 dim=7\n"
    terms = ", ".join([*COMPONENTS, "columns", *DESCRIPTORS])
    return "".join([stem, *layers, columns, f"output-node name=output input=Append({terms})\n"])


def make_eg(output_times=range(0, 12, 3), input_times=range(-12, 24), batch=2):
    rng = np.random.RandomState(0)  # its stream never changes, unlike default_rng's
    inputs = {"input": rng.randn(batch, len(input_times), 12), "ivector": rng.randn(batch, 1, 4)}
    return ChainExample(
        key="eg",
        inputs={name: values.astype(np.float32) for name, values in inputs.items()},
        input_times={"input": np.array(input_times), "ivector": np.array([0])},
        supervisions={},
        output_times={"output": np.array(output_times)},
    )


def kaldi(program, *arguments):
    done = subprocess.run([kaldi_program(program), *arguments], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def initialise(config, folder):
    """Writes `text` and `binary`, and the same in test mode: `test.text` and `test.binary`."""
    rng = np.random.default_rng(0)

    def randomise(match):
        low = 0.2 if match[1] == "StatsVar" else -1
        values = rng.uniform(low, 2, len(match[2].split()))
        if match[1] == "Scales":
            values[0] = 0
        return f"<{match[1]}> [ {' '.join(map(str, values))} ]"

    (folder / "config").write_text(config)
    text = kaldi("nnet3-init", "--binary=false", folder / "config", "-")
    text = re.sub(
        r"<(StatsMean|StatsVar|Scales|Offsets|BiasParams)> +\[([^],]*)\]", randomise, text
    )
    text = text.replace("<Count> 0 <StatsMean>", "<Count> 100 <StatsMean>")
    test_mode = re.sub(
        "(<Continuous> )?</(GeneralDropout|SpecAugmentTimeMask)Component>",
        r"<TestMode> \g<0>",
        text.replace("<TestMode> F", "<TestMode> T"),
    )
    for prefix, model in (("", text), ("test.", test_mode)):
        (folder / f"{prefix}text").write_text(model)
        kaldi("nnet3-copy", folder / f"{prefix}text", folder / f"{prefix}binary")
    return [folder / name for name in ("binary", "text", "test.binary", "test.text")]


def kaldi_output(folder, eg):
    """What Kaldi computes with the model that `initialise` wrote: (batch, frames, dim)."""
    batch, frames = len(eg.inputs["input"]), len(eg.output_times["output"])
    values = eg.inputs | {"output": np.zeros((batch, frames, 1))}
    lines = [f"eg <Nnet3Eg> <NumIo> {len(values)}"]
    for name, times in (eg.input_times | eg.output_times).items():
        lines.append(f"<NnetIo> {name} <I1V> {batch * len(times)}")
        lines += [f"<I1> {n} {t} 0" for n in range(batch) for t in times]
        rows = [" ".join(map(str, row)) for sequence in values[name] for row in sequence]
        lines += ["[", *rows, "] </NnetIo>"]
    (folder / "egs").write_text("\n".join([*lines, "</Nnet3Eg>\n"]))
    matrix = kaldi("nnet3-compute-from-egs", folder / "test.text", f"ark:{folder}/egs", "ark,t:-")
    return np.array(matrix.split()[2:-1], np.float32).reshape(batch, frames, -1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(initialise(all_parts(), Path(scratch))[0], STORED_MODEL)
        np.save(STORED_ANSWER, kaldi_output(Path(scratch), make_eg()))
