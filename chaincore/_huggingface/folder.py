"""From a model's name on the hub to a folder with its files."""

import re
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from tqdm import tqdm

from chaincore._extras import import_extra

_HUB_NAME = re.compile(r"([\w-]+)/[\w.-]+", re.ASCII)
_FILE_SUFFIXES = (".json", ".txt", ".mdl", ".gz")
WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")  # the first that a model has is enough


class _LateBar(tqdm):  # type: ignore[type-arg]
    """Shows nothing for files that are in the cache already."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("name", None)
        kwargs.update(delay=1, leave=False, disable=None)
        super().__init__(*args, **kwargs)


def is_hub_name(argument: str) -> bool:
    """Whether it is `owner/name`, and not a mistyped path, which must not be sent to the hub."""
    match = _HUB_NAME.fullmatch(argument)
    return bool(match and not Path(match[1]).exists() and not argument.endswith(_FILE_SUFFIXES))


def is_huggingface_folder(path: Path) -> bool:
    return (path / "config.json").is_file() and not any(path.glob("**/final.mdl"))


def download(name: str) -> Path:
    """The model's folder in Hugging Face's cache. Its weights come only if it is a CTC model."""
    import_transformers()
    hub = import_extra("huggingface_hub", extra="transformers")
    fetch = partial(hub.snapshot_download, name, tqdm_class=_LateBar)
    try:
        folder = Path(fetch(allow_patterns="*.json"))
        check_is_ctc(folder, name)
        for weights in WEIGHTS:
            fetch(allow_patterns=weights)
            if any(folder.glob(weights)):
                break
    except OSError as error:
        raise ValueError(
            f"{name} is no file or folder, and could not be had from Hugging Face: {error}"
        ) from None
    return folder


def check_is_ctc(folder: Path, name: str) -> None:
    transformers = import_transformers()
    config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if type(config) not in transformers.MODEL_FOR_CTC_MAPPING:
        raise ValueError(
            f"{name} is a {config.model_type} model, which has no CTC outputs; "
            "give one such as facebook/wav2vec2-base-960h"
        )


def import_transformers() -> ModuleType:
    import_extra("torch", extra="transformers")
    return import_extra("transformers", extra="transformers")
