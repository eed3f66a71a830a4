"""The mathematics in float64 NumPy and by path enumeration. Shares no code with the product."""

import copy
import itertools
import math
from dataclasses import dataclass

import numpy as np


@dataclass
class Graph:
    arcs: list  # (src, dst, label, cost)
    finals: dict
    start: int = 0

    def __post_init__(self):
        table = np.array(self.arcs, np.float64).reshape(-1, 4)
        self.src, self.dst = table[:, 0].astype(int), table[:, 1].astype(int)
        self.pdf = table[:, 2].astype(int) - 1
        self.log_weight = -table[:, 3].astype(np.float32).astype(np.float64)
        self.size = 1 + max(self.start, *self.finals, self.src.max(), self.dst.max())
        self.log_final = np.full(self.size, -np.inf)
        for state, cost in self.finals.items():
            self.log_final[state] = -np.float32(cost)

    @classmethod
    def from_fstprint(cls, text):
        rows = [line.split() for line in text.splitlines() if line.strip()]
        arcs = [(*map(int, r[:3]), float([*r, 0][4])) for r in rows if len(r) > 2]
        finals = {int(r[0]): float([*r, 0][1]) for r in rows if len(r) <= 2}
        return cls(arcs, finals, int(rows[0][0]))

    def log_start_state(self):
        return np.where(np.arange(self.size) == self.start, 0, -np.inf)


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def logsumexp(logs):
    """SciPy's takes ten times as long on a short array."""
    peak = logs.max()
    return peak if peak == -np.inf else peak + math.log(np.exp(logs - peak).sum())


def scatter_logsumexp(logs, index, size):
    peaks = np.full(size, -1e300)
    np.maximum.at(peaks, index, logs)
    return peaks + log(np.bincount(index, np.exp(logs - peaks[index]), size))


def without_epsilons(graph):
    """The same graph with one arc for each path of epsilons and the labelled arc that ends it."""
    is_epsilon = graph.pdf < 0
    step = np.full((graph.size, graph.size), -np.inf)
    np.logaddexp.at(
        step, (graph.src[is_epsilon], graph.dst[is_epsilon]), graph.log_weight[is_epsilon]
    )
    for via in np.unique(graph.dst[is_epsilon]):  # Floyd and Warshall's closure
        rows = np.flatnonzero(step[:, via] > -np.inf)
        step[rows] = np.logaddexp(step[rows], step[rows, via, None] + step[via])
    np.fill_diagonal(step, 0)
    src, arc = np.nonzero((step[:, graph.src] > -np.inf) & ~is_epsilon)
    dense = copy.copy(graph)
    dense.src, dense.dst, dense.pdf = src, graph.dst[arc], graph.pdf[arc]
    dense.log_weight = step[src, graph.src[arc]] + graph.log_weight[arc]
    dense.log_final = np.logaddexp.reduce(step + graph.log_final, axis=1)
    return dense


def initial_probs(graph):
    totals = scatter_logsumexp(graph.log_weight, graph.src, graph.size)
    step = np.exp(graph.log_weight - np.logaddexp(totals, graph.log_final)[graph.src])
    history = [np.exp(graph.log_start_state())]
    while len(history) < 100:
        moved = np.bincount(graph.dst, history[-1][graph.src] * step, graph.size)
        if moved.sum() == 0:
            break
        history.append(moved / moved.sum())
    return np.mean(history, axis=0)


def forward_backward(graph, y, log_start, log_final, log_leak):
    """(logprob, posteriors) of one (frames, pdfs) sequence. `log_leak` is ln(leak * init)."""
    leaked = [np.logaddexp(log_start, log_leak + logsumexp(log_start))]
    for row in y:
        arcs = leaked[-1][graph.src] + graph.log_weight + row[graph.pdf]
        alpha = scatter_logsumexp(arcs, graph.dst, graph.size)
        leaked.append(np.logaddexp(alpha, log_leak + logsumexp(alpha)))
    logprob = logsumexp(leaked[-1] + log_final)
    posteriors = np.zeros(y.shape)
    if logprob == -np.inf:
        return logprob, posteriors
    beta = log_final
    for t in reversed(range(len(y))):
        beta = np.logaddexp(beta, logsumexp(log_leak + beta))
        arcs = graph.log_weight + y[t][graph.pdf] + beta[graph.dst]
        occupancy = np.exp(leaked[t][graph.src] + arcs - logprob)
        posteriors[t] = np.bincount(graph.pdf, occupancy, y.shape[1])
        beta = scatter_logsumexp(arcs, graph.src, graph.size)
    return logprob, posteriors


def boundary_weights(graph, boundary):
    if boundary == "chunk":
        return log(initial_probs(graph)), np.zeros(graph.size)
    return graph.log_start_state(), graph.log_final


_answers = {}  # a test that runs on every back end asks for the same ones each time


def denominator(graph, y, leak, boundary="chunk", limit=30):
    clamped = np.clip(np.asarray(y, np.float64), -limit, limit)
    arrays = graph.src, graph.dst, graph.pdf, graph.log_weight, graph.log_final, clamped
    key = hash(tuple(a.tobytes() for a in arrays)), graph.start, clamped.shape, leak, boundary
    if key not in _answers:
        log_leak = log(leak) + log(initial_probs(graph))
        _answers[key] = forward_backward(
            graph, clamped, *boundary_weights(graph, boundary), log_leak
        )
    return copy.deepcopy(_answers[key])


def numerator(graph, y):
    y = np.asarray(y, np.float64)
    no_leak = np.full(graph.size, -np.inf)
    return forward_backward(graph, y, graph.log_start_state(), graph.log_final, no_leak)


def enumerate_paths(graph, y, boundary="utterance", leak=0.0):
    """Yields (pdfs, weight) for every sequence of arcs; between two arcs the leak may jump."""
    start, final = map(np.exp, boundary_weights(graph, boundary))
    jump = np.eye(graph.size) + leak * initial_probs(graph)
    for path in itertools.product(range(len(graph.src)), repeat=len(y)):
        weight, mass = 1.0, start @ jump
        for t, arc in enumerate(path):
            weight *= mass[graph.src[arc]] * math.exp(graph.log_weight[arc] + y[t][graph.pdf[arc]])
            mass = jump[graph.dst[arc]]
        yield graph.pdf[list(path)], weight * (mass @ final)


def sum_over_paths(graph, y, boundary="utterance", leak=0.0):
    total, posteriors = 0.0, np.zeros(y.shape)
    for pdfs, weight in enumerate_paths(graph, y.astype(np.float64), boundary, leak):
        total += weight
        posteriors[np.arange(len(y)), pdfs] += weight
    return log(total), posteriors / (total or 1)
