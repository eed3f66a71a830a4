"""nnet3 models as torch modules. The plan and the layers are those of `chaincore._nnet3`."""

from chaincore.torch._nnet3._module import Nnet3Module

__all__ = ["Nnet3Module"]
