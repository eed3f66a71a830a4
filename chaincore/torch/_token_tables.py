"""Looks up the pdfs of padded token ids and their cost under the LM, on the ids' own device."""

import torch
from torch import Tensor

from chaincore._graphs import GraphCompiler, TokenModel, token_model_of
from chaincore._objective import KEYS, NO_BLANK
from chaincore.torch._arguments import is_readable, to_device

_NO_TOKEN = (
    "out of range: the graphs have no such token. If their text only happens to lack it, list the "
    "whole vocabulary as `phones` in `GraphCompiler.estimate`"
)


class TokenTables:
    """A GraphCompiler's tables, which are copied to each device when it first needs them."""

    def __init__(self, graphs: GraphCompiler) -> None:
        self._model = token_model_of(graphs)
        self._copies: dict[torch.device, TokenModel] = {}
        self.blank = NO_BLANK if self._model.blank is None else self._model.blank
        self.frame_cost = self._model.frame_cost
        self.key = KEYS.add(self)

    def on(self, device: torch.device) -> TokenModel:
        if device not in self._copies:
            self._copies[device] = self._model.converted(
                lambda array: to_device(torch.from_numpy(array.copy()), device)
            )
        return self._copies[device]


def look_up(ids: Tensor, counts: Tensor, key: int) -> tuple[Tensor, Tensor, Tensor]:
    """The kernel for any device. It gives the pdfs, the loop pdfs and (batch,) float64 costs."""
    model = KEYS.find(TokenTables, key).on(ids.device)
    pdfs, loop_pdfs, costs = model.look_up(ids.contiguous(), counts, torch)
    if is_readable(pdfs):  # on a GPU, the core finds the pdf -1 out of range
        is_token = torch.arange(ids.shape[1], device="cpu") < counts[:, None]
        for b, i in (is_token & (pdfs < 0)).nonzero()[:1].tolist():
            problem = "the blank" if ids[b, i] == model.blank else _NO_TOKEN
            raise ValueError(f"target {i} of sequence {b} is {ids[b, i]}, which is {problem}")
    return pdfs.contiguous(), loop_pdfs.clone(memory_format=torch.contiguous_format), costs


def _shapes(ids: Tensor, counts: Tensor, key: int) -> tuple[Tensor, Tensor, Tensor]:
    costs = ids.new_empty(counts.shape, dtype=torch.float64)
    return ids.new_empty(ids.shape), ids.new_empty(ids.shape), costs


torch.library.register_kernel("chaincore::look_up_tokens", None, look_up)
torch.library.register_fake("chaincore::look_up_tokens", _shapes)
