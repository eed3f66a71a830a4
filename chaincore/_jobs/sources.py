"""Opens the arguments that name a corpus, and the model that computes its outputs."""

from collections.abc import Iterable
from pathlib import Path

from chaincore import build_info
from chaincore._corpus import Corpus, OutputFile, Part, Recordings, expand_pattern
from chaincore._extras import import_extra
from chaincore._files import note_inputs
from chaincore._jobs.messages import UsageError
from chaincore._tables import has_table_prefix
from chaincore.kaldi import ChainModel, DataFolder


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
    """`arguments` name tables of outputs, or data folders for the folder `model` to run on."""
    parts: list[Part] = []
    from_standard_input = 0
    chain_model = None
    for argument in arguments:
        if is_data_folder(argument):
            data = open_data(argument, allow_commands)
            chain_model = chain_model or open_chain_model(model, extractor, mfcc_config)
            parts += Recordings(chain_model, data).parts(jobs)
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
    return Corpus(parts, processes, scheduler, chain_model.frame_shift if chain_model else None)


def is_data_folder(argument: str) -> bool:
    """A folder, or its wav.scp, with or without `scp:`."""
    return Path(argument).is_dir() or Path(argument.removeprefix("scp:")).name == "wav.scp"


def open_data(argument: str, allow_commands: bool, encoding: str = "utf-8") -> DataFolder:
    data = DataFolder(
        argument.removeprefix("scp:"), allow_commands=allow_commands, encoding=encoding
    )
    if not data:
        raise ValueError(f"{argument} has no utterances")
    note_inputs(data._inputs())
    return data


def open_chain_model(
    folder: str | None, extractor: str | None, mfcc_config: str | None
) -> ChainModel:
    if folder is None:
        raise UsageError("only a Kaldi or Vosk model can be run on a data folder's audio")
    for module in "soundfile", "kaldi_native_fbank", "soxr":
        import_extra(module, extra="audio")  # once here, and not in every worker
    return ChainModel.load(folder, extractor=extractor, mfcc_config=mfcc_config)
