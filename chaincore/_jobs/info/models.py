"""What `chaincore info` says of a model's file, of a model's folder and of a data folder."""

from pathlib import Path

from chaincore._model import ModelFolder, front_end_of
from chaincore._nnet3 import Nnet, compile_model, is_trainable, parse_transition_model, stored_model
from chaincore._tables import open_object
from chaincore.kaldi import ChainModel, DataFolder, read_nnet

Facts = dict[str, object]


def describe_model(file: str | Path, nnet: Nnet | None = None) -> Facts:
    """`nnet` is the file's network, if that has been read already."""
    facts: Facts = {"type": "raw nnet3 model"}
    with open_object(file) as stream:
        if stream.accept("<TransitionModel>"):
            transitions = parse_transition_model(stream)
            facts = {
                "type": "nnet3 acoustic model",
                "pdfs": transitions.num_pdfs,
                "transition-ids": len(transitions.pdf_ids) - 1,
            }
            if stream.at_end():
                return facts | {"type": "transition model"}
    return facts | _describe_network(nnet or read_nnet(file))


def _describe_network(nnet: Nnet) -> Facts:
    stored = stored_model(nnet)
    graph = compile_model(stored)
    trainable = (name for name, part in stored.components.items() if is_trainable(part))
    return {
        **{f"{name}: dim": dim for name, dim in (nnet.input_dims | nnet.output_dims).items()},
        "left context": nnet.left_context,
        "right context": nnet.right_context,
        "recurrent": "yes" if graph.is_recurrent else "no",
        "components": len(stored.components),
        "parameters": sum(x.size for n in trainable for x in graph.parameters.get(n, {}).values()),
    }


def describe_folder(path: str, allow_commands: bool) -> Facts:
    if (Path(path) / "wav.scp").exists():
        return _describe_data(DataFolder(path, allow_commands=allow_commands))
    folder = ModelFolder.find(path)

    def shown(file: Path | None) -> str:
        if file is None:
            return "none"
        return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)

    try:
        model = ChainModel.load(path)
    except (ValueError, OSError) as error:
        facts = describe_model(folder.model) | {"cannot run on audio": error}
    else:
        features, cmvn, extractor = front_end_of(model)
        facts = describe_model(folder.model, model.nnet) | {
            "features": "filter banks" if features.is_fbank else "MFCC",
            "sample rate": f"{features.sample_rate:g} Hz",
            "frame shift": f"{model.frame_shift:g} s",
            "CMVN": cmvn.description if cmvn else "none",
            "features' config": shown(features.config.path),
            "i-vector extractor": shown(extractor.folder if extractor else None),
        }
    lookahead = {"lexicon graph": shown(folder.lookahead_hcl)} if folder.lookahead_hcl else {}
    return facts | {
        "model": shown(folder.model),
        "tree": shown(folder.tree)
        + ("" if folder.tree or folder.lookahead_hcl else ", so it cannot align or score"),
        "phones": shown(folder.phones),
        "phone LM": shown(folder.phone_lm),
        "denominator": shown(folder.den_fst),
        "decoding graph": shown(folder.hclg),
        **lookahead,
    }


def _describe_data(data: DataFolder) -> Facts:
    """All the audio is read, so that a missing or damaged file is found."""
    lengths = [(len(samples), rate) for samples, rate in data.values()]
    try:
        transcripts = len(data.transcripts.keys() & data.keys())
    except FileNotFoundError:
        transcripts = 0
    return {
        "type": "data folder",
        "utterances": len(data),
        "with transcripts": transcripts,
        "recordings": len({data.origin(key)[0] for key in data}),
        "seconds": f"{sum(count / rate for count, rate in lengths):.2f}",
        "sample rates": ", ".join(f"{rate} Hz" for rate in sorted({rate for _, rate in lengths})),
    }
