"""Opens the arguments that name a corpus, and the model that computes its outputs."""

from collections.abc import Iterable
from pathlib import Path

from chaincore import build_info
from chaincore._corpus import Corpus, OutputFile, Part, Recordings, expand_pattern
from chaincore._extras import import_extra
from chaincore._huggingface import CtcModel, download, is_hub_name, is_huggingface_folder
from chaincore._jobs.messages import UsageError
from chaincore._tables import has_table_prefix
from chaincore.kaldi import ChainModel, DataFolder

_AUDIO_SUFFIXES = {
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".m4b", ".aac", ".wma", ".amr"),
    *(".sph", ".aif", ".aiff", ".au", ".caf", ".webm", ".mp4", ".mkv", ".mka", ".mov", ".avi"),
    *(".3gp", ".3ga", ".mp2", ".mpga", ".mpg", ".mpeg", ".m4v", ".ts", ".mts", ".flv", ".wmv"),
    *(".ogv", ".weba", ".ac3", ".aifc", ".w64", ".wv", ".ape", ".spx"),
}


def open_corpus(
    arguments: Iterable[str],
    *,
    model: str | None,
    allow_commands: bool,
    num_threads: int | None,
    jobs: int,
    scheduler: str | None,
    extractor: str | None = None,
    mfcc_config: str | None = None,
) -> Corpus:
    """`arguments` name tables of outputs, or audio for the folder `model` to run on."""
    parts: list[Part] = []
    from_standard_input = 0
    network = None
    for argument in arguments:
        if is_audio(argument):
            data = open_data(argument, allow_commands)
            network = network or _open_network(model, argument, extractor, mfcc_config)
            parts += Recordings(network, data).parts(jobs)
            continue
        is_numpy = argument.endswith((".npz", ".npy")) and not has_table_prefix(argument)
        for source in expand_pattern(argument, allow_commands):
            parts.append(OutputFile(Path(source.rxfilename) if is_numpy else source))
            from_standard_input += source.rxfilename == "-"
    if from_standard_input > 1:
        raise UsageError("only one argument can be read from standard input")
    if from_standard_input and scheduler:
        raise UsageError("--scheduler cannot read standard input")
    processes = jobs * num_threads if num_threads else max(jobs, build_info()["num_threads"])
    return Corpus(parts, processes, scheduler, network.frame_shift if network else None)


def find_model(argument: str) -> Path:
    """A file or folder, or the folder to which a model named on Hugging Face is downloaded."""
    if argument.endswith((".zip", ".tar", ".tar.gz", ".tgz")) and Path(argument).is_file():
        raise UsageError(f"unpack {argument}, and give the model's folder")
    if Path(argument).exists():
        return Path(argument)
    if is_hub_name(argument):
        return download(argument)
    raise UsageError(f"{argument} does not exist")


def is_audio(argument: str) -> bool:
    """Whether a model must compute the outputs."""
    return is_data_folder(argument) or is_audio_file(argument)


def is_audio_file(argument: str) -> bool:
    return Path(argument).suffix.lower() in _AUDIO_SUFFIXES and not has_table_prefix(argument)


def is_data_folder(argument: str) -> bool:
    """A folder, or its wav.scp, with or without `scp:`."""
    return Path(argument).is_dir() or Path(argument.removeprefix("scp:")).name == "wav.scp"


def open_data(argument: str, allow_commands: bool, encoding: str = "utf-8") -> DataFolder:
    if is_audio_file(argument):
        return DataFolder.from_audio(argument)
    data = DataFolder(
        argument.removeprefix("scp:"), allow_commands=allow_commands, encoding=encoding
    )
    if not data:
        raise ValueError(f"{argument} has no utterances")
    return data


def _open_network(
    model: str | None, audio: str, extractor: str | None, mfcc_config: str | None
) -> ChainModel | CtcModel:
    if model is None:
        raise UsageError(
            f"{audio} is audio, on which only a Hugging Face, Kaldi or Vosk model can be run; "
            "give such a model, or your own network's outputs"
        )
    if not is_huggingface_folder(Path(model)):
        return open_chain_model(model, extractor, mfcc_config)
    if extractor or mfcc_config:
        raise UsageError("--extractor and --mfcc-config are only for a Kaldi or Vosk model")
    return CtcModel(Path(model))


def open_chain_model(folder: str, extractor: str | None, mfcc_config: str | None) -> ChainModel:
    for module in "av", "kaldi_native_fbank", "soxr":
        import_extra(module, extra="audio")  # once here, and not in every worker
    return ChainModel.load(folder, extractor=extractor, mfcc_config=mfcc_config)
