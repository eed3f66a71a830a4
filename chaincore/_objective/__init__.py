"""The Python face of the core: graphs, supervisions, options, the calls and their results."""

from chaincore._objective.batch import Batch, by_sequence
from chaincore._objective.best_paths import align, best_paths
from chaincore._objective.calls import Sequences, chain_objective, denominator, numerator
from chaincore._objective.denominator_graph import Boundary, DenominatorGraph
from chaincore._objective.execution import Backend, backend_for, build_info
from chaincore._objective.forward_backward import (
    compute_chain_objf_and_deriv,
    denominator_forward_backward,
    numerator_forward_backward,
)
from chaincore._objective.gpus import bindings, gpu_index, uploaded
from chaincore._objective.keys import KEYS
from chaincore._objective.options import ChainOptions
from chaincore._objective.profile import Profile
from chaincore._objective.results import Alignment, ChainResult, ForwardBackwardResult
from chaincore._objective.scorer import ChainScorer, ChainTotals
from chaincore._objective.status import Status
from chaincore._objective.supervision import Supervision, SupervisionArrays
from chaincore._objective.training import (
    FAILED_LOGPROB_PER_FRAME,
    check_batch_size,
    check_xent_shape,
    deriv_weight_matrix,
)
from chaincore._objective.untraced import register_shield, untraced
from chaincore._objective.warnings import (
    describe_failures,
    describe_positive_objective,
    like_without_failures,
    warn,
)

__all__ = [
    "FAILED_LOGPROB_PER_FRAME",
    "KEYS",
    "Alignment",
    "Backend",
    "Batch",
    "Boundary",
    "ChainOptions",
    "ChainResult",
    "ChainScorer",
    "ChainTotals",
    "DenominatorGraph",
    "ForwardBackwardResult",
    "Profile",
    "Sequences",
    "Status",
    "Supervision",
    "SupervisionArrays",
    "align",
    "backend_for",
    "best_paths",
    "bindings",
    "build_info",
    "by_sequence",
    "chain_objective",
    "check_batch_size",
    "check_xent_shape",
    "compute_chain_objf_and_deriv",
    "denominator",
    "denominator_forward_backward",
    "deriv_weight_matrix",
    "describe_failures",
    "describe_positive_objective",
    "gpu_index",
    "like_without_failures",
    "numerator",
    "numerator_forward_backward",
    "register_shield",
    "untraced",
    "uploaded",
    "warn",
]
