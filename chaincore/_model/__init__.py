"""A trained Kaldi or Vosk model: its folder, and the way from audio to its outputs."""

from chaincore._model.chain_model import ChainModel
from chaincore._model.folder import ModelFolder
from chaincore._model.tree import read_tree

__all__ = ["ChainModel", "ModelFolder", "read_tree"]
