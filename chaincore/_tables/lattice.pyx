# cython: boundscheck=False, wraparound=False, cdivision=True
"""Cuts the concatenated FST of a merged eg back into its sequences."""

from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t, int64_t
from libcpp.algorithm cimport fill, sort
from libcpp.pair cimport pair
from libcpp.vector cimport vector

from chaincore._tables.arrays cimport address_of

import numpy as np

from chaincore._errors import FormatError


cdef struct Arc:
    int32_t src, dst, label
    float cost


# An arc without its source: ((dst, label), cost), which sorts.
ctypedef pair[pair[int32_t, int32_t], float] Exit


cdef class Lattice:
    """An FST in which all paths to a state have the same number of arcs: the state's depth."""

    cdef object arc_array
    cdef const Arc* arcs
    cdef vector[Py_ssize_t] first_arc  # [state + 1]
    cdef vector[int32_t] order  # the reachable states, by depth
    cdef vector[int32_t] rank  # [state]: its place in `order`, or -1
    cdef vector[int32_t] first_rank  # [depth + 1]

    def __init__(self, arc_array, Py_ssize_t num_states, int32_t start):
        cdef Py_ssize_t i
        self.arc_array = arc_array
        self.arcs = <const Arc*>address_of(arc_array)
        self.first_arc.assign(num_states + 1, 0)
        for i in range(len(arc_array)):
            self.first_arc[self.arcs[i].src + 1] += 1
        for i in range(num_states):
            self.first_arc[i + 1] += self.first_arc[i]
        self.rank.assign(num_states, -1)
        self.first_rank.push_back(0)
        if start >= 0:
            self.rank[start] = 0
            self.order.push_back(start)
        while self.first_rank.back() < <int32_t>self.order.size():
            self.reach_next_depth()

    cdef int reach_next_depth(self) except -1:
        cdef int32_t begin = self.first_rank.back(), end = self.order.size(), rank, dst
        cdef Py_ssize_t i
        self.first_rank.push_back(end)
        for rank in range(begin, end):
            for i in range(self.first_arc[self.order[rank]], self.first_arc[self.order[rank] + 1]):
                dst = self.arcs[i].dst
                if self.rank[dst] < 0:
                    self.rank[dst] = self.order.size()
                    self.order.push_back(dst)
                if self.rank[dst] < end or self.arcs[i].label == 0:
                    raise FormatError(
                        f"an arc to state {dst} of the merged FST does not advance by one frame"
                    )
        return 0

    cdef vector[Exit] exits(self, int32_t rank):
        cdef vector[Exit] exits
        cdef Exit found
        cdef Py_ssize_t i
        for i in range(self.first_arc[self.order[rank]], self.first_arc[self.order[rank] + 1]):
            found.first.first = self.arcs[i].dst
            found.first.second = self.arcs[i].label
            found.second = self.arcs[i].cost
            exits.push_back(found)
        sort(exits.begin(), exits.end())
        return exits

    cdef int32_t cut(self, Py_ssize_t depth, float* final_costs) except -1:
        """Picks the next sequence's start among the states at `depth`, and returns its rank.

        Each of them has that start's arcs plus a constant, which is its own final cost.
        """
        cdef int32_t begin = self.first_rank[depth], end = self.first_rank[depth + 1]
        cdef int32_t rank, start = -1
        cdef vector[Exit] exits, start_exits
        for rank in range(begin, end):
            exits = self.exits(rank)
            if not exits.empty() and (start < 0 or exits[0].second < start_exits[0].second):
                start, start_exits = rank, exits
        for rank in range(begin, end):
            exits = self.exits(rank)
            if exits.empty():
                continue
            final_costs[rank - begin] = exits[0].second - start_exits[0].second
            if not differ_by(exits, start_exits, final_costs[rank - begin]):
                raise FormatError(f"the merged FST has no seam between sequences at frame {depth}")
        return start

    cdef copy_arcs(self, int32_t start, int32_t begin, int32_t end):
        """The arcs of ranks `start` and [begin, end), which become states 0, 1, 2..."""
        cdef Py_ssize_t count = 0, i
        cdef int32_t src, state
        for src in range(end - begin + 1):
            state = self.order[begin + src - 1 if src else start]
            count += self.first_arc[state + 1] - self.first_arc[state]
        array = np.empty(count, self.arc_array.dtype)
        cdef Arc* out = <Arc*>address_of(array)
        for src in range(end - begin + 1):
            state = self.order[begin + src - 1 if src else start]
            for i in range(self.first_arc[state], self.first_arc[state + 1]):
                out[0] = self.arcs[i]
                out.src = src
                out.dst = self.rank[out.dst] - begin + 1
                out += 1
        return array


cdef bint differ_by(vector[Exit]& these, vector[Exit]& those, float constant) noexcept:
    cdef size_t i
    cdef double tolerance
    if these.size() != those.size():
        return False
    for i in range(these.size()):
        if these[i].first != those[i].first:
            return False
        # Costs that went through the text form keep only six digits.
        tolerance = 2e-5 * (1 + fabs(these[i].second) + fabs(constant))
        if not fabs(these[i].second - those[i].second - constant) <= tolerance:
            return False
    return True


def split_lattice(arcs, const float[::1] final_costs, int32_t start, int64_t batch, int64_t frames):
    cdef Lattice lattice = Lattice(arcs, len(final_costs), start)
    cdef int64_t length = <int64_t>lattice.first_rank.size() - 2, n
    if length != batch * frames:
        raise FormatError(
            f"the merged FST is {max(length, 0)} frames long, not {batch} sequences of {frames}"
        )
    cdef int32_t start_rank = 0, begin, last, end, rank
    cdef float* costs
    sequences = []
    for n in range(batch):
        begin = lattice.first_rank[n * frames + 1]
        last = lattice.first_rank[(n + 1) * frames]
        end = lattice.first_rank[(n + 1) * frames + 1]
        cost_array = np.empty(1 + end - begin, np.float32)
        sequences.append((lattice.copy_arcs(start_rank, begin, last), cost_array))
        costs = <float*>address_of(cost_array)
        fill(costs, costs + 1 + end - begin, <float>INFINITY)
        costs += 1 + last - begin
        if n + 1 < batch:
            start_rank = lattice.cut((n + 1) * frames, costs)
        else:
            for rank in range(last, end):
                costs[rank - last] = final_costs[lattice.order[rank]]
    return sequences
