from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer

from chaincore._objective import SupervisionArrays

_Floats = NDArray[np.float32]
_Ints = NDArray[np.int32]
_Ids = NDArray[np.int64]
_Records = NDArray[np.void]  # one for each sequence
_FstArrays = tuple[int, NDArray[np.void], _Floats] | tuple[int, NDArray[np.void], _Floats, _Ints]

VERSION: str
PHASE_NAMES: list[str]
SCORE_DTYPE: np.dtype[np.void]
OBJECTIVE_DTYPE: np.dtype[np.void]
cuda: Any  # a module, or None in a build without CUDA

class Workspace: ...

class Profile:
    seconds: list[float]
    scratch_bytes: int
    redone_sequences: int

class Execution:
    def __init__(
        self,
        num_threads: int | None,
        scratch_budget: int | None,
        workspace: Workspace,
        profile: Profile | None,
        hears_signals: bool,
        /,
    ) -> None: ...

class ChainOptions:
    def __init__(
        self, l2: float, leak: float, out_of_range: float, boost: float, clamp: bool, /
    ) -> None: ...

class DenominatorGraph:
    num_pdfs: int
    def __init__(self, fst: _FstArrays, is_utterance: bool, /) -> None: ...
    def initial_probs(self) -> NDArray[np.float64]: ...

class NgramCounts:
    def __init__(
        self,
        slots: _Ints,
        first_choice: _Ints,
        first_label: _Ints,
        shares: NDArray[np.float64],
        labels: _Ints,
        order: int,
        /,
    ) -> None: ...
    def count_histories(self, length: int, /) -> int: ...
    def pairs(self) -> NDArray[np.void]: ...
    def prune(self, no_prune_order: int, num_extra_states: int, /) -> None: ...
    def to_fst(self, num_phones: int, smoothing: float, /) -> _FstArrays: ...

def default_num_threads() -> int: ...
def default_isa() -> str: ...
def available_isas() -> list[str]: ...
def make_fst(
    arcs: NDArray[np.void], finals: NDArray[np.void], start: int, output_labels: _Ints, /
) -> _FstArrays: ...
def parse_fst(file: Buffer, acceptor: bool | None, keeps_outputs: bool, /) -> _FstArrays: ...
def parse_binary_fst(stream: Buffer, position: int, /) -> tuple[_FstArrays, int]: ...
def parse_symbol_tables(file: Buffer, /) -> tuple[list[tuple[int, bytes]] | None, ...]: ...
def serialize_fst(fst: _FstArrays, /) -> bytes: ...
def sort_arcs(fst: _FstArrays, by_output: bool, /) -> _FstArrays: ...
def compose(left: _FstArrays, right: _FstArrays, is_left_sorted: bool, /) -> _FstArrays: ...
def remove_epsilons(fst: _FstArrays, /) -> _FstArrays: ...
def determinize(fst: _FstArrays, by_last_label: bool, /) -> _FstArrays: ...
def expand_to_frames(phones: _FstArrays, blank_label: int, frame_cost: float, /) -> _FstArrays: ...
def trim(fst: _FstArrays, /) -> _FstArrays: ...
def min_lengths(supervision: SupervisionArrays, /) -> _Ints: ...
def compute_chain_objf_and_deriv(
    options: ChainOptions,
    denominator: DenominatorGraph,
    supervision: SupervisionArrays,
    nnet_output: _Floats,
    deriv: _Floats | None,
    xent_deriv: _Floats | None,
    execution: Execution,
    /,
) -> _Records: ...
def denominator_forward_backward(
    denominator: DenominatorGraph,
    nnet_output: _Floats,
    lengths: _Ints,
    options: ChainOptions,
    posteriors: _Floats | None,
    execution: Execution,
    /,
) -> _Records: ...
def numerator_forward_backward(
    supervision: SupervisionArrays,
    nnet_output: _Floats,
    posteriors: _Floats | None,
    execution: Execution,
    /,
) -> _Records: ...
def check_tokens(
    pdfs: _Ids, counts: _Ids, lengths: _Ids, blank: int, frames: int, columns: int, /
) -> None: ...
def score_tokens(*arguments: Any) -> _Records: ...  # as Backend.score_tokens passes them
def write_token_gradient(*arguments: Any) -> None: ...
def find_best_paths(
    supervision: SupervisionArrays,
    nnet_output: _Floats,
    extra_column: _Floats,
    beam: float,
    execution: Execution,
    /,
) -> tuple[_Ints, _Records]: ...

class NgramModel:
    def __init__(self, ngrams: NDArray[np.void], /) -> None: ...
    def ngrams(self) -> NDArray[np.void]: ...
    def unigram_costs(self, num_words: int, /) -> _Floats: ...

class ArpaReader:
    def __init__(self, lines_before: int, /) -> None: ...
    def read(self, lines: bytes, /) -> None: ...
    def finish(self) -> NgramModel: ...
    def lines(self) -> int: ...
    def words(self) -> list[str]: ...
    def stated(self) -> list[int]: ...
    def found(self) -> list[int]: ...

class SearchOptions:
    def __init__(
        self, beam: float, max_active: int, acoustic_scale: float, word_penalty: float, n: int, /
    ) -> None: ...

class HotWords:
    def __init__(self, parts: dict[str, Any], /) -> None: ...

class SearchGraph:
    def __init__(self, kind: str, parts: dict[str, Any], model: NgramModel | None, /) -> None: ...
    def transducer(self) -> tuple[Any, ...]: ...
    def search(
        self,
        nnet_output: _Floats,
        lengths: _Ints,
        options: SearchOptions,
        hot_words: HotWords,
        execution: Execution,
        /,
    ) -> list[list[tuple[list[tuple[int, bytes, int, int, float]], float]]]: ...
