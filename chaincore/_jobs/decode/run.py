"""Takes `chaincore decode` through a corpus, and tells what failed."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from chaincore._corpus import Corpus, Failure
from chaincore._decoder import Hypothesis, SearchOptions, check_savable, graph_of, options_of
from chaincore._files import open_outputs, read_lines
from chaincore._jobs.decode.error_rates import References, read_references
from chaincore._jobs.decode.report import Destinations, Report
from chaincore._jobs.decode.source import DecoderSource
from chaincore._jobs.decode.work import Decoded, Work
from chaincore._jobs.messages import UsageError, count_of, tell, tell_failures
from chaincore._jobs.sources import open_corpus
from chaincore._jobs.times import find_frame_shift

_UNFINISHED = Failure("their best unfinished paths are given; a wider --beam may help")
_NOTHING = Decoded([Hypothesis([], -math.inf)], b"")


@dataclass(frozen=True)
class DecodeJob:
    source: DecoderSource
    names: Destinations
    search: Mapping[str, Sequence[Any]]  # for fields of SearchOptions, the values to try
    text: Path | None
    hotwords: Path | None
    nbest: int | None
    cer: bool
    frame_shift: float | None
    save_decoder: Path | None

    def run(self, inputs: Sequence[str], options: dict[str, Any]) -> list[str]:
        """Returns the lines of the error rates. `options` are those of `open_corpus`."""
        graphs, num_settings = self.source.graphs, len(self._settings(SearchOptions()))
        if self.save_decoder:
            check_savable(self.save_decoder)
        references = read_references(self.text, inputs, graphs.encoding, options["allow_commands"])
        if num_settings > 1 and not references.words:
            raise UsageError("several scales or penalties are compared on references: give --text")
        if self.cer and not references.words:
            tell("warning", "--cer needs references: give --text")
        lines = read_lines(self.hotwords, graphs.encoding) if self.hotwords else ()
        phrases = [line for _, line in lines]
        corpus, shift = open_corpus(inputs, model=self.source.find_network(inputs), **options), None
        if self.names.ctm:
            shift = find_frame_shift(self.frame_shift, corpus, self.source.kaldi_model, options)

        with open_outputs() as outputs:
            report = Report(outputs, self.names, references) if inputs else None
            decoder, fit = self.source.open()
            settings = self._settings(options_of(decoder))
            work = Work(decoder, fit, settings, phrases, self.nbest or 1, shift)
            if work.hot_words.problem:
                tell("warning", f"{self.hotwords}: {work.hot_words.problem}")
            best, summary = self._decode(work, corpus, report, references) if report else (0, [])
            if self.save_decoder:
                outputs.streams.close()  # a report that cannot be written leaves the old decoder
                for name, value in vars(settings[best]).items():
                    setattr(decoder, name, value)
                decoder.save(self.save_decoder)
        return summary

    def _settings(self, defaults: SearchOptions) -> list[SearchOptions]:
        given = {name: dict.fromkeys(values) for name, values in self.search.items() if values}
        return [
            replace(defaults, **dict(zip(given, values, strict=True)))
            for values in itertools.product(*given.values())
        ]

    def _decode(
        self, work: Work, corpus: Corpus, report: Report, references: References
    ) -> tuple[int, list[str]]:
        """Fills the report with the best setting's results. Returns its place, and the rates."""
        results = _decode_all(work, corpus, len(references.words))
        tried = [
            {
                key: _NOTHING if isinstance(each, Failure) else each[n]
                for key, each in results.items()
            }
            for n in range(len(work.settings))
        ]
        found = [{key: each.sentences for key, each in decoded.items()} for decoded in tried]
        best, table = references.compare(work.settings, found, has_cer=self.cer)
        unfinished = {}
        for key, decoded in tried[best].items():
            is_finished = decoded.sentences[0].logprob > -math.inf
            status = "FAILED" if decoded is _NOTHING else "OK" if is_finished else "UNFINISHED"
            report.add(key, decoded, status, is_ranked=self.nbest is not None)
            if status == "UNFINISHED":
                unfinished[key] = _UNFINISHED
        tell_failures(unfinished, "reached no final state")
        references.tell_unknown_words(results, graph_of(work.decoder).may_give)
        return best, table + references.summary(found[best], work.n, has_cer=self.cer)


def _decode_all(work: Work, corpus: Corpus, expected: int) -> dict[str, list[Decoded] | Failure]:
    results: dict[str, list[Decoded] | Failure] = {}
    with closing(corpus.map(work, expected=expected or None)) as outcomes:
        for key, outcome in outcomes:
            if key.split() != [key]:
                raise ValueError(f"a key must be one word in Kaldi's text format, not {key!r}")
            results[key] = outcome
    failures = {key: each for key, each in results.items() if isinstance(each, Failure)}
    tell_failures(failures, "could not be decoded")
    if len(failures) == len(results):
        raise ValueError("no utterance could be decoded")
    tell("note", f"decoded {len(results) - len(failures)} of {count_of(len(results), 'utterance')}")
    return results
