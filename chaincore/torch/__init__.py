"""CTC and LF-MMI as PyTorch losses, and Kaldi's models as PyTorch modules."""

from chaincore._extras import import_extra as _import_extra
from chaincore._pickling import publish as _publish

_import_extra("torch", extra="torch")

from chaincore.torch import _autograd, _cpu, _cuda  # noqa: E402, F401 (they register kernels)
from chaincore.torch._dataset import EgsDataset  # noqa: E402
from chaincore.torch._logprobs import denominator_logprob, numerator_logprob  # noqa: E402
from chaincore.torch._loss import ChainLoss, LossDetails, chain_loss  # noqa: E402
from chaincore.torch._nnet3 import Nnet3Module  # noqa: E402
from chaincore.torch._token_losses import CTCLoss, MmiLoss, ctc_loss  # noqa: E402

__all__ = [
    "CTCLoss",
    "ChainLoss",
    "EgsDataset",
    "LossDetails",
    "MmiLoss",
    "Nnet3Module",
    "chain_loss",
    "ctc_loss",
    "denominator_logprob",
    "numerator_logprob",
]
_publish(globals())
