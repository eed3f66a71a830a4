"""TDNN-F's semi-orthogonal constraint (Povey and others, Interspeech 2018)."""

from torch import Tensor

from chaincore.torch._nnet3._ops import widened


def orthonormal_step(weight: Tensor, constraint: float) -> Tensor:
    """The weight after one of Kaldi's steps towards M M' = scale^2 I, where M is the wide form.

    constraint: the scale. If it is negative, the scale is the one that suits the weight best.
    """
    is_tall = weight.shape[0] > weight.shape[1]
    matrix = widened(weight.T if is_tall else weight)
    gram = matrix @ matrix.T
    squared_scale: Tensor | float = constraint**2
    speed: Tensor | float = 0.5
    if constraint < 0:
        trace = gram.trace()
        if trace < 1e-15:  # a matrix of zeros has no scale
            return weight
        squared_scale = gram.square().sum() / trace
        # This is 1 once the constraint holds. Far from that, a full step could diverge.
        unevenness = squared_scale * len(gram) / trace
        speed = 0.125 if unevenness > 1.1 else 0.25 if unevenness > 1.02 else 0.5
    stepped = matrix - speed * (gram @ matrix / squared_scale - matrix)
    return stepped.T if is_tall else stepped
