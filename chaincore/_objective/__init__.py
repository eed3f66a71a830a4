"""The Python face of the core: graphs, supervisions, options, the calls and their results."""

from chaincore._objective.alignment import align, best_paths
from chaincore._objective.batch import Batch, by_sequence
from chaincore._objective.buffers import recycled_empty
from chaincore._objective.calls import RECORDS, Backend, Result, Scores, Sequences
from chaincore._objective.denominator_graph import Boundary, DenominatorGraph
from chaincore._objective.execution import backend_for, build_info, cpu_execution
from chaincore._objective.forward_backward import (
    compute_chain_objf_and_deriv,
    denominator_forward_backward,
    numerator_forward_backward,
)
from chaincore._objective.gpus import bindings, gpu_index, uploaded
from chaincore._objective.keys import KEYS, key_array_of, key_of
from chaincore._objective.options import ChainOptions
from chaincore._objective.profile import Profile
from chaincore._objective.results import Alignment, ChainResult, ForwardBackwardResult
from chaincore._objective.scorer import ChainScorer, ChainTotals
from chaincore._objective.status import Status
from chaincore._objective.supervision import Supervision, SupervisionArrays
from chaincore._objective.tokens import NO_BLANK, TokenPosteriors, TokenTargets
from chaincore._objective.tracing import register_shield, untraced
from chaincore._objective.training import (
    FAILED_LOGPROB_PER_FRAME,
    check_batch_size,
    check_xent_shape,
    deriv_weight_counts,
    deriv_weight_matrix,
    flatten,
)
from chaincore._objective.warnings import (
    describe_failures,
    describe_positive_objective,
    like_without_failures,
    warn,
)

__all__ = [
    "FAILED_LOGPROB_PER_FRAME",
    "KEYS",
    "NO_BLANK",
    "RECORDS",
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
    "Result",
    "Scores",
    "Sequences",
    "Status",
    "Supervision",
    "SupervisionArrays",
    "TokenPosteriors",
    "TokenTargets",
    "align",
    "backend_for",
    "best_paths",
    "bindings",
    "build_info",
    "by_sequence",
    "check_batch_size",
    "check_xent_shape",
    "compute_chain_objf_and_deriv",
    "cpu_execution",
    "denominator_forward_backward",
    "deriv_weight_counts",
    "deriv_weight_matrix",
    "describe_failures",
    "describe_positive_objective",
    "flatten",
    "gpu_index",
    "key_array_of",
    "key_of",
    "like_without_failures",
    "numerator_forward_backward",
    "recycled_empty",
    "register_shield",
    "untraced",
    "uploaded",
    "warn",
]
