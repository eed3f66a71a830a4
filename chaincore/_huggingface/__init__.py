"""CTC models as Hugging Face publishes them. Running or downloading one needs `transformers`."""

from chaincore._huggingface.ctc_model import CtcModel
from chaincore._huggingface.folder import download, is_hub_name, is_huggingface_folder

__all__ = ["CtcModel", "download", "is_hub_name", "is_huggingface_folder"]
