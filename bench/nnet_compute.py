"""`nnet.compute` against `nnet3-compute` on one long utterance and one thread.

The model is a full-size TDNN-F that Kaldi initialises, and the features are random. Each side is a
whole process, which reads the model and the features, and writes the outputs.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import click
import numpy as np

from bench.compute_prob import FEATURES, IVECTOR, SUBSAMPLING, network_config
from bench.kaldi_peer import kaldi_prefix
from bench.machine import describe_machine
from bench.timing import medians_in_turn
from chaincore import kaldi

NUM_PDFS, FRAMES_A_MINUTE, IVECTOR_PERIOD = 3456, 6000, 10
ONLINE = ["--online-ivectors=ark:online.ark", f"--online-ivector-period={IVECTOR_PERIOD}"]
# The file of i-vectors, Kaldi's options for it, and the frames of a chunk: 50 is the default, and
# recipes decode with about 150.
CASES = {
    "online i-vectors, chunks of 50": ("online.npy", ONLINE, 50),
    "online i-vectors, chunks of 150": ("online.npy", ONLINE, 150),
    "one i-vector, chunks of 150": ("one.npy", ["--ivectors=ark:one.ark"], 150),
}
OURS = f"""
import sys, numpy
from chaincore import kaldi
nnet, ivectors = kaldi.read_nnet("final.raw"), numpy.load(sys.argv[1])
options = dict(frame_subsampling_factor={SUBSAMPLING}, frames_per_chunk=int(sys.argv[2]))
features = kaldi.read_matrices("ark:feats.ark")
outputs = ((key, nnet.compute(matrix, ivectors, **options)) for key, matrix in features)
kaldi.write_matrices("ark:ours.ark", outputs)
"""


def make_experiment(folder, programs, frames):
    rng = np.random.default_rng(0)
    (folder / "config").write_text(network_config(NUM_PDFS))
    initialise = [programs / "nnet3-init", "config", "-"]
    model = subprocess.run(initialise, cwd=folder, capture_output=True, check=True).stdout
    (folder / "final.raw").write_bytes(with_statistics(model, rng))
    features = rng.standard_normal((frames, FEATURES), np.float32)
    online = rng.standard_normal((frames // IVECTOR_PERIOD, IVECTOR), np.float32)
    kaldi.write_matrices(f"ark:{folder}/feats.ark", [("utterance", features)])
    kaldi.write_matrices(f"ark:{folder}/online.ark", [("utterance", online)])
    (folder / "one.ark").write_text(f"utterance [ {' '.join(map(str, online[0]))} ]\n")
    np.save(folder / "online.npy", online)
    np.save(folder / "one.npy", online[0])
    return features, online


def with_statistics(model, rng):
    """Gives the batch norms of a new binary model statistics, which Kaldi would draw at random."""
    start, *parts = model.split(b"<Count> \x08" + bytes(8) + b"<StatsMean> FV \x04")
    for part in parts:
        dim = int.from_bytes(part[:4], "little")
        mean, variance = rng.uniform(0.5, 1, (2, dim)).astype("<f4")
        rest = part.partition(b"</BatchNormComponent>")[2]
        start += b"<Count> \x08" + np.float64(100).tobytes()
        start += b"<StatsMean> FV \x04" + part[:4] + mean.tobytes()
        start += b"<StatsVar> FV \x04" + part[:4] + variance.tobytes()
        start += b"</BatchNormComponent>" + rest
    return start


def seconds_of(command, folder, cpu_time):
    environment = os.environ | dict.fromkeys(
        ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
    )
    clock = (lambda: sum(os.times()[2:4])) if cpu_time else time.perf_counter
    start = clock()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    if done.returncode != 0:
        raise click.ClickException(f"{command[0]} failed:\n{done.stderr.decode()}")
    return clock() - start


def relative_error(folder):
    [(_, ours)], [(_, theirs)] = (
        kaldi.read_matrices(f"ark:{folder}/{name}.ark") for name in ("ours", "theirs")
    )
    if not (error := abs(ours - theirs).max() / abs(theirs).max()) <= 1e-4:
        raise click.ClickException(f"the outputs differ by {error:.1e}")
    return error


def megabytes_beyond_result(nnet, features, ivectors):
    tracemalloc.start()
    result = nnet.compute(features, ivectors, frame_subsampling_factor=SUBSAMPLING)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (peak - result.nbytes) / 1e6


@click.command(help=__doc__)
@click.option("--minutes", default=10.0, show_default=True, help="Of audio.")
@click.option("--repeats", default=3, show_default=True)
@click.option("--cpu-time", is_flag=True, help="In place of the wall clock, for a busy machine.")
def main(minutes, repeats, cpu_time):
    click.echo(describe_machine())
    programs, frames = kaldi_prefix() / "bin", round(minutes * FRAMES_A_MINUTE)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        features, online = make_experiment(folder, programs, frames)
        for case, (ivectors, options, chunk) in CASES.items():
            theirs = [programs / "nnet3-compute", "--use-gpu=no", *options]
            theirs += [f"--frame-subsampling-factor={SUBSAMPLING}", f"--frames-per-chunk={chunk}"]
            theirs += ["final.raw", "ark:feats.ark", "ark:theirs.ark"]
            ours = [sys.executable, "-c", OURS, ivectors, str(chunk)]
            timers = [partial(seconds_of, command, folder, cpu_time) for command in (theirs, ours)]
            peer, own = medians_in_turn(timers, repeats)
            click.echo(
                f"{case}: Kaldi {peer:.2f} s, chaincore {own:.2f} s, {peer / own:.2f}x;"
                f" outputs within {relative_error(folder):.0e}"
            )
        nnet = kaldi.read_nnet(folder / "final.raw")
        for share in (0.1, 1):
            extra = megabytes_beyond_result(nnet, features[: round(share * frames)], online)
            click.echo(f"{share * minutes:g} min: {extra:.1f} MB beyond the result")


if __name__ == "__main__":
    main()
