"""A trained Kaldi or Vosk model: its folder, and the way from audio to its outputs."""

from chaincore._model.chain_model import ChainModel, front_end_of, training_outputs
from chaincore._model.folder import ModelFolder
from chaincore._model.tree import read_tree

__all__ = ["ChainModel", "ModelFolder", "front_end_of", "read_tree", "training_outputs"]
