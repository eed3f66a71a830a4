"""Writes k2_answers.npz: k2's own graphs, and its scores and gradients for them.

Run as a script where k2 is installed; it needs no chaincore. The stored file is from k2 1.23.4.
"""

from pathlib import Path

import numpy as np
import torch

PATH = Path(__file__).with_suffix(".npz")
TRANSCRIPTS = [[1, 2, 2, 3], [3, 1], [2]]
# Rows, first frames and frames. k2 wants the longest first.
SEGMENTS = [(1, 2, 12), (0, 0, 8), (0, 9, 5)]
# Two arcs into the final state leave state 1, and an arc of label 0 takes a frame.
BY_HAND = """
0 0 0 -0.5
0 1 2 1.5
0 2 -1 0.25
1 0 3 -1
1 1 1 0.125
1 2 -1 -2
1 2 -1 -0.75
2
"""


def make_graphs(k2):
    """An FsaVec of each kind, with a graph for each segment."""
    costs = torch.randn(4, 4).log_softmax(1).tolist()  # after each token or the start: 0 ends
    arcs = [f"{s} {t or 4} {t or -1} {costs[s][t]}" for s in range(4) for t in range(4)]
    bigram = k2.arc_sort(k2.add_epsilon_self_loops(k2.Fsa.from_str("\n".join([*arcs, "4"]))))
    crf = k2.connect(k2.compose(k2.ctc_topo(3), bigram, treat_epsilons_specially=False))
    return {
        "ctc": k2.ctc_graph(TRANSCRIPTS),
        "modified_ctc": k2.ctc_graph(TRANSCRIPTS, modified=True),
        "by_hand": k2.create_fsa_vec([k2.Fsa.from_str(BY_HAND)] * 3),
        "denominator": k2.create_fsa_vec([crf] * 3),
    }


def main():
    import k2

    torch.manual_seed(0)
    log_probs = (2 * torch.randn(2, 14, 4)).log_softmax(2).requires_grad_()
    answers = {"log_probs": log_probs.detach()}
    for kind, graphs in make_graphs(k2).items():
        dense = k2.DenseFsaVec(log_probs, torch.tensor(SEGMENTS, dtype=torch.int32))
        lattices = k2.intersect_dense(graphs, dense, output_beam=1e4)
        scores = lattices.get_tot_scores(use_double_scores=True, log_semiring=True)
        answers[f"{kind}.scores"] = scores.detach()
        answers[f"{kind}.gradient"] = torch.autograd.grad(scores.sum(), log_probs)[0]
        answers[f"{kind}.vector"] = graphs.as_dict()["arcs"]
        for b in range(len(SEGMENTS)):
            answers[f"{kind}.{b}"] = graphs[b].as_dict()["arcs"]
    np.savez_compressed(PATH, **{name: value.numpy() for name, value in answers.items()})


if __name__ == "__main__":
    main()
