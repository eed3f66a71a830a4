"""What the losses share as modules."""

import torch

from chaincore._pickling import State, contents_of, with_version


class VersionedModule(torch.nn.Module):
    """Pickles as torch's modules do, with the format's version beside it."""

    def __getstate__(self) -> State:
        return with_version(super().__getstate__())  # type: ignore[no-untyped-call]

    def __setstate__(self, state: State) -> None:
        super().__setstate__(contents_of(state, self))  # type: ignore[no-untyped-call]
