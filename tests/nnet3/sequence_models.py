"""Small recurrent and attention models, and `nnet3-compute`'s answers for them.

`python -m tests.nnet3.sequence_models` stores them all as one model, for tests without Kaldi.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from chaincore.kaldi import read_matrices, write_matrices
from tests.nnet3.models import COMPONENTS, INPUTS, initialise, kaldi, layer

STORED_MODEL = Path(__file__).with_name("sequence_parts.raw")
STORED_ANSWER = Path(__file__).with_name("sequence_parts.npy")
STORED_OPTIONS = {
    "frame_subsampling_factor": 3,
    "frames_per_chunk": 20,
    "extra_left_context": 5,
    "extra_right_context": 4,
}

_rng = np.random.RandomState(1)  # its stream never changes, unlike default_rng's
FEATURES = _rng.randn(47, 12).astype(np.float32)
IVECTORS = _rng.randn(5, 4).astype(np.float32)

# Gives `stem`, of 12 dimensions.
STEM = INPUTS + layer(
    "stem",
    "Affine input-dim=28 output-dim=12",
    "Append(Offset(input, -2), Offset(input, 1), ReplaceIndex(ivector, t, 0))",
)


def columns(name, source, start, dim):
    return f"dim-range-node name={name} input-node={source} dim-offset={start} dim={dim}\n"


def affine(name, source, input_dim, output_dim):
    return layer(
        name, f"NaturalGradientAffine input-dim={input_dim} output-dim={output_dim}", source
    )


def past(name, delay):
    return f"IfDefined(Offset({name}, {delay}))"


def lstm(name, delay, dropout=None):
    """Four cells, projected to three, of which two are fed back."""
    cell_input, mask = f"{name}.gates, {past(f'{name}.c', delay)}", ""
    if dropout:
        cell_input += f", {name}.mask"
        mask = layer(f"{name}.mask", f"DropoutMask output-dim=3 {dropout}", f"{name}.mask")
    cell = f"LstmNonlinearity cell-dim=4 use-dropout={'true' if dropout else 'false'}"
    truncation = f"BackpropTruncation dim=6 scale=0.85 recurrence-interval={abs(delay)}"
    return (
        affine(f"{name}.gates", f"Append(stem, {past(f'{name}.r', delay)})", 14, 16)
        + mask
        + layer(f"{name}.cell", cell, f"Append({cell_input})")
        + columns(f"{name}.new_c", f"{name}.cell", 0, 4)
        + columns(f"{name}.m", f"{name}.cell", 4, 4)
        + affine(name, f"{name}.m", 4, 3)
        + columns(f"{name}.new_r", name, 0, 2)
        + layer(f"{name}.state", truncation, f"Append({name}.new_c, {name}.new_r)")
        + columns(f"{name}.c", f"{name}.state", 0, 4)
        + columns(f"{name}.r", f"{name}.state", 4, 2)
    )


def gru(name, cell, gates_dim, *, projected=False):
    """`cell` takes the gates, a candidate, the last cell and, if `projected`, its projection."""
    state = [past(f"{name}.c", -1), past(f"{name}.s", -1)]
    cell_input = ", ".join([f"{name}.gates", f"{name}.candidate", *state[: 1 + projected]])
    return (
        affine(f"{name}.sums", f"Append(stem, {state[1]})", 14, gates_dim)
        + layer(f"{name}.gates", f"Sigmoid dim={gates_dim}", f"{name}.sums")
        + affine(f"{name}.candidate", "stem", 12, 3)
        + layer(name, cell, f"Append({cell_input})")
        + columns(f"{name}.c", name, 3, 3)
        + affine(f"{name}.projection", f"{name}.c", 3, 2)
        + layer(f"{name}.s", "Normalize dim=2", f"{name}.projection")
    )


def plain_recurrence(name):
    """Reads its own past at two delays, one of them through a look ahead."""
    source = f"Append(stem, {past(f'{name}.ahead', -3)}, {past(name, -1)})"
    return (
        affine(f"{name}.sums", source, 18, 3)
        + layer(name, "Tanh dim=3", f"{name}.sums")
        + layer(f"{name}.ahead", "ClipGradient dim=3", f"Offset({name}, 1)")
    )


def attention(name, options):
    sizes = "num-heads=2 key-dim=2 value-dim=3 num-left-inputs=2 num-right-inputs=1"
    return affine(f"{name}.in", "stem", 12, 22) + layer(
        name, f"RestrictedAttention {sizes} {options}", f"{name}.in"
    )


def bypasses(name):
    """Two TDNN-F layers, whose sums are read by a product, a sum, a ReLU and IfDefined."""
    lines, top = [], "stem"
    for bypass in (f"{name}.1", f"{name}.2"):
        lines += [
            layer(f"{bypass}.narrow", COMPONENTS["tdnn-narrow"], top),
            layer(
                f"{bypass}.wide",
                "Tdnn input-dim=3 output-dim=12 time-offsets=0,3",
                f"{bypass}.narrow",
            ),
            layer(f"{bypass}.relu", COMPONENTS["relu"], f"{bypass}.wide"),
            layer(f"{bypass}.norm", COMPONENTS["batchnorm"], f"{bypass}.relu"),
            layer(bypass, "NoOp dim=12", f"Sum(Scale(0.66, {top}), {bypass}.norm)"),
        ]
        top = bypass
    return "".join(lines) + layer(name, COMPONENTS["relu"], f"Sum({top}, {past(f'{name}.1', 9)})")


# Each reads `stem`, and ends in a node of its own name.
PARTS = {
    "lstm": lstm("lstm", -3, "dropout-proportion=0.25"),
    "lstm-continuous": lstm("lstm-continuous", -1, "dropout-proportion=0.25 continuous=true"),
    "backward-lstm": lstm("backward-lstm", 2),
    "gru": gru("gru", "GruNonlinearity cell-dim=3", 6),
    "pgru": gru("pgru", "GruNonlinearity cell-dim=3 recurrent-dim=2", 5, projected=True),
    "opgru": gru("opgru", "OutputGruNonlinearity cell-dim=3", 3),
    "rnn": plain_recurrence("rnn"),
    "attention": attention("attention", "time-stride=3"),
    "padded-attention": attention(
        "padded-attention",
        "time-stride=7 num-left-inputs-required=0 num-right-inputs-required=0 output-context=false",
    ),
    "bypasses": bypasses("bypasses"),
    "padded-conv": layer("padded-conv", COMPONENTS["conv-optional"], "stem"),
    "rounded": layer("rounded", "SumBlock input-dim=12 output-dim=3 scale=0.5", "Round(stem, 4)"),
    "constant": layer("constant", "Constant output-dim=2 output-stddev=1", "constant"),
    **{
        name: layer(name, component, "stem")
        for name, component in {
            "product": "ElementwiseProduct input-dim=12 output-dim=4",
            "pnorm": "Pnorm input-dim=12 output-dim=3",
            "softmax": "Softmax dim=12",
            "blocks": "BlockAffine input-dim=12 output-dim=6 num-blocks=3",
            "constant-function": "ConstantFunction input-dim=12 output-dim=2 output-stddev=1",
        }.items()
    },
}


def side_by_side(*names):
    parts = "".join(PARTS[name] for name in names)
    return f"{STEM}{parts}output-node name=output input=Append({', '.join(names)})\n"


def nnet3_compute(model, folder, features, ivectors, *, ivector_period=10, **options):
    write_matrices(f"ark:{folder}/features", [("u", features)])
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    if ivectors.ndim == 1:
        (folder / "ivectors").write_text(f"u [ {' '.join(map(str, ivectors))} ]\n")
        flags += [f"--ivectors=ark:{folder}/ivectors"]
    else:
        write_matrices(f"ark:{folder}/ivectors", [("u", ivectors)])
        flags += [f"--online-ivectors=ark:{folder}/ivectors"]
        flags += [f"--online-ivector-period={ivector_period}"]
    kaldi(
        "nnet3-compute",
        "--use-gpu=no",
        *flags,
        model,
        f"ark:{folder}/features",
        f"ark:{folder}/out",
    )
    return dict(read_matrices(f"ark:{folder}/out"))["u"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(initialise(side_by_side(*PARTS), Path(scratch))[0], STORED_MODEL)
        answer = nnet3_compute(STORED_MODEL, Path(scratch), FEATURES, IVECTORS, **STORED_OPTIONS)
        np.save(STORED_ANSWER, answer)
