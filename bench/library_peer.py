"""Scores a denominator with k2 or PyChain on one thread: python library_peer.py NAME IN.npz OUT.npz

It imports no chaincore, since each library needs an environment of its own.
"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

Score = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]  # log-probability, posteriors


def with_k2(given: Any, batch: int, frames: int) -> Score:
    """`intersect_dense` with a beam that drops nothing. It has no leak."""
    import k2

    arcs, final_costs = given["arcs"], given["final_costs"]
    end = len(final_costs)
    rows = [(src, dst, label - 1, -cost) for src, dst, label, cost in arcs.tolist()]
    rows += [(state, end, -1, -cost) for state, cost in enumerate(final_costs) if cost < np.inf]
    lines = [" ".join(map(str, row)) for row in sorted(rows)]
    graphs = k2.create_fsa_vec(
        [k2.arc_sort(k2.Fsa.from_str("\n".join([*lines, str(end)])))] * batch
    )
    segments = torch.tensor([(b, 0, frames) for b in range(batch)], dtype=torch.int32)

    def score(y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        dense = k2.DenseFsaVec(y.requires_grad_(), segments)
        lattices = k2.intersect_dense(graphs, dense, output_beam=1e4)
        logprob = lattices.get_tot_scores(log_semiring=True, use_double_scores=True).sum()
        return logprob.detach(), torch.autograd.grad(logprob, y)[0]

    return score


def with_pychain(given: Any, batch: int, frames: int) -> Score:
    """Its compiled core, which takes the arcs by source and again by destination."""
    import pychain_C

    arcs, num_states = given["arcs"], len(given["final_costs"])
    graph = []
    for end in ("src", "dst"):
        ordered = arcs[np.argsort(arcs[end], kind="stable")]
        first = np.searchsorted(ordered[end], np.arange(num_states + 1)).astype(np.int32)
        triples = np.stack([ordered["src"], ordered["dst"], ordered["label"] - 1], 1)
        graph += [triples, np.stack([first[:-1], first[1:]], 1), np.exp(-ordered["cost"])]
    at_start = (np.arange(num_states) == 0).astype(np.float32)
    graph += [given["initial_probs"].astype(np.float32), at_start, np.exp(-given["final_costs"])]
    copies = [torch.from_numpy(np.stack([array] * batch)) for array in graph]
    starts = torch.zeros(batch, dtype=torch.long)
    sizes = torch.full([frames], batch), torch.full([batch], frames), num_states

    def score(y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        leak = float(given["leak"])
        return pychain_C.forward_backward(*copies, starts, y.exp(), *sizes, leak)[:2]

    return score


def main(name: str, source: str, target: str) -> None:
    torch.set_num_threads(1)
    given = np.load(source)
    y = torch.from_numpy(given["y"])
    score = {"k2": with_k2, "PyChain": with_pychain}[name](given, *y.shape[:2])
    start = time.perf_counter()
    logprob, posteriors = score(y)
    seconds = time.perf_counter() - start
    np.savez(target, seconds=seconds, logprob=logprob.numpy(), posteriors=posteriors.numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
