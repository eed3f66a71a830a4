"""What the PyTorch and JAX losses have in common."""

from collections.abc import Sized

import numpy as np

from chaincore._arrays import Floats
from chaincore._objective.supervision import Supervision, SupervisionArrays

FAILED_LOGPROB_PER_FRAME = -10.0  # C++'s kFailedLogprobPerFrame


def flatten(sup: Supervision, frames: int) -> SupervisionArrays:
    """Returns what the core takes. If there are no lengths, each sequence has `frames`."""
    return sup._arrays(frames)


def deriv_weight_counts(sup: Supervision) -> list[int | None]:
    """How many frames of each sequence have a deriv weight; None where none were given."""
    return [None if row is None else len(row) for row in sup._deriv_weights]


def check_batch_size(sup: Sized, batch: int) -> None:
    if len(sup) != batch:
        raise ValueError(f"the supervision has {len(sup)} sequences, but nnet_output has {batch}")


def check_xent_shape(xent_shape: tuple[int, ...], nnet_shape: tuple[int, ...]) -> None:
    if xent_shape != nnet_shape:
        raise ValueError(
            f"xent_output has the shape {tuple(xent_shape)}, "
            f"but nnet_output has {tuple(nnet_shape)}"
        )


def deriv_weight_matrix(sup: Supervision, frames: int) -> Floats:
    """(batch, frames): the deriv weights, with 1 wherever none was given."""
    matrix = np.ones((len(sup), frames), np.float32)
    if (given := sup.deriv_weights) is not None:
        matrix[:, : given.shape[1]] = given[:, :frames]
    return matrix
