"""The small network that is trained, from the encoder's features to pdfs."""

import torch
from torch import nn

WIDTH = 256


class Head(nn.Module):
    def __init__(self, dim: int, num_pdfs: int, *, log_softmax: bool) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.LayerNorm(dim, elementwise_affine=False), nn.Linear(dim, WIDTH)
        )
        self.convolve = nn.Conv1d(WIDTH, WIDTH, kernel_size=3, padding=1)
        self.score = nn.Sequential(
            nn.GELU(),
            nn.Dropout(0.1),
            nn.Linear(WIDTH, num_pdfs),
            nn.LogSoftmax(2) if log_softmax else nn.Identity(),
        )

    def forward(self, features: list[torch.Tensor]) -> torch.Tensor:
        """From (frames, dim) for each utterance to (batch, frames, pdfs)."""
        hidden = [self.project(each.to(self.convolve.weight)) for each in features]
        padded = nn.utils.rnn.pad_sequence(hidden, batch_first=True)
        return self.score(self.convolve(padded.mT).mT)
