# cython: boundscheck=False, wraparound=False, cdivision=True
"""Parses one <Nnet3ChainEg>."""

from libc.float cimport FLT_MAX
from libc.stdint cimport int8_t, int32_t, int64_t
from libcpp.vector cimport vector

from chaincore._tables.arrays cimport address_of
from chaincore._tables.stream cimport Stream

from functools import lru_cache

import numpy as np

from chaincore._errors import FormatError
from chaincore._fst import fst_of_arrays
from chaincore._objective import Supervision
from chaincore._tables.example import ChainExample
from chaincore._tables.fsts import read_fst
from chaincore._tables.lattice import split_lattice

cdef enum:
    FULL_INDEX = 127  # marks an index that is not a small step in time
    LARGEST_TIME_STEP = 124
    MOST_INDEXES = 1 << 24  # sequences times frames

cdef object FLOAT32 = np.dtype(np.float32), INT32 = np.dtype(np.int32), empty = np.empty


cdef struct Index:
    int32_t n, t, x


def read_example(Stream stream):
    cdef dict inputs = {}, input_times = {}, supervisions = {}, output_times = {}, num_pdfs = {}
    stream.expect("<Nnet3ChainEg>")
    stream.expect("<NumInputs>")
    for _ in range(stream.read_count()):
        stream.expect("<NnetIo>")
        name = read_new_name(stream, inputs)
        inputs[name], input_times[name] = read_input(stream, name)
        stream.expect("</NnetIo>")
    stream.expect("<NumOutputs>")
    for _ in range(stream.read_count()):
        stream.expect("<NnetChainSup>")
        name = read_new_name(stream, supervisions)
        supervisions[name], output_times[name], num_pdfs[name] = read_output(stream, name)
        stream.expect("</NnetChainSup>")
    stream.expect("</Nnet3ChainEg>")
    return ChainExample("", inputs, input_times, supervisions, output_times, num_pdfs)


cdef str read_new_name(Stream stream, dict taken):
    name = stream.read_token()
    if name in taken:
        raise FormatError(f"the name {name!r} comes twice")
    return name


cdef int read_indexes(Stream stream, vector[Index]& indexes) except -1:
    cdef Index index = Index(0, 0, 0)
    cdef int step = FULL_INDEX
    stream.expect("<I1V>")
    cdef int32_t count = stream.read_count()
    if count > MOST_INDEXES:
        raise FormatError(f"{count} frames are past the limit of {<int>MOST_INDEXES}")
    for _ in range(count):
        if stream.binary:
            step = <int8_t>stream.take(1)[0]
        else:
            stream.expect("<I1>")
        if step == FULL_INDEX:
            index.n = stream.read_int()
            index.t = stream.read_int()
            index.x = stream.read_int()
        elif -LARGEST_TIME_STEP <= step <= LARGEST_TIME_STEP:
            index.t = <int32_t>(<int64_t>index.t + step)
        else:
            raise FormatError(f"expected an index, found the byte {step}")
        indexes.push_back(index)
    return 0


cdef shared_times(const vector[Index]& indexes, int64_t batch, bint time_major):
    """(frames,): the t of each frame, or None unless every sequence has the same."""
    if batch <= 0 or indexes.size() % batch:
        return None
    cdef int64_t frames = indexes.size() // batch, n, frame
    cdef int64_t n_stride = 1 if time_major else frames, t_stride = batch if time_major else 1
    cdef Index index
    array = empty(frames, INT32)
    cdef int32_t* times = <int32_t*>address_of(array)
    for frame in range(frames):
        times[frame] = indexes[frame * t_stride].t
        for n in range(batch):
            index = indexes[n * n_stride + frame * t_stride]
            if index.n != n or index.t != times[frame] or index.x != 0:
                return None
    return array


cdef tuple read_input(Stream stream, str name):
    cdef vector[Index] indexes
    read_indexes(stream, indexes)
    rows = as_float32(stream.read_matrix())
    count, dim = rows.shape
    if count != indexes.size():
        raise FormatError(f"input {name!r} has {indexes.size()} indexes but {count} rows")
    cdef int64_t batch = <int64_t>indexes.back().n + 1 if count else 1
    times = shared_times(indexes, batch, time_major=False)
    if times is not None:
        return rows.reshape(batch, len(times), dim), times
    times = shared_times(indexes, batch, time_major=True)
    if times is not None:
        return rows.reshape(len(times), batch, dim).swapaxes(0, 1).copy(), times
    raise FormatError(f"the sequences of input {name!r} do not all have the same frames")


cdef tuple read_output(Stream stream, str name):
    cdef vector[Index] indexes
    read_indexes(stream, indexes)
    stream.expect("<Supervision>")
    stream.expect("<Weight>")
    cdef double weight = stream.read_real()
    stream.expect("<NumSequences>")
    cdef int64_t batch = stream.read_count()
    stream.expect("<FramesPerSeq>")
    cdef int64_t frames = stream.read_count()
    stream.expect("<LabelDim>")
    num_pdfs = stream.read_count()
    if not 0 <= weight <= FLT_MAX:
        raise FormatError(f"the weight of {name!r} is {weight}")
    times = shared_times(indexes, batch, time_major=True)
    if times is None or len(times) != frames or frames == 0:
        raise FormatError(
            f"the {indexes.size()} indexes of {name!r} are not {batch} sequences of {frames} frames"
        )
    fsts = tuple(read_numerators(stream, batch, frames))
    if stream.accept("<AlignmentPdfs>"):
        stream.read_int_vector()
    stream.expect("</Supervision>")
    supervision = Supervision._of_checked(
        fsts,
        repeated(frames, batch, INT32),
        repeated(weight, batch, FLOAT32),
        read_deriv_weights(stream, batch, frames),
    )
    return supervision, times, num_pdfs


cdef list read_numerators(Stream stream, int64_t batch, int64_t frames):
    # In old egs the FST comes at once, without <End2End>.
    if stream.peek_bytes(16).lstrip().startswith(b"<"):
        stream.expect("<End2End>")
        if stream.read_bool():
            stream.expect("<Fsts>")
            fsts = [read_fst(stream) for _ in range(batch)]
            stream.expect("</Fsts>")
            return fsts
    fst = read_fst(stream)
    if batch == 1:
        return [fst]
    pieces = split_lattice(fst.arcs, fst.final_costs, fst.start, batch, frames)
    return [fst_of_arrays(0, arcs, final_costs) for arcs, final_costs in pieces]


cdef list read_deriv_weights(Stream stream, int64_t batch, int64_t frames):
    """For each sequence a read-only (frames,) array, or None if the eg has none."""
    stored = ()
    if stream.accept("<DW2>"):
        stored = stream.read_vector()
    elif stream.accept("<DW>"):
        stored = stream.read_int_vector() / 255 if stream.binary else stream.read_vector()
    if len(stored) == 0:
        return [None] * batch
    if len(stored) != batch * frames:
        raise FormatError(f"found {len(stored)} deriv weights for {batch * frames} frames")
    stored = as_float32(stored)
    cdef const float* weights = <const float*>address_of(stored)
    cdef int64_t i
    for i in range(batch * frames):
        if not 0 <= weights[i] <= FLT_MAX:
            raise FormatError(f"a deriv weight is {weights[i]}")
    stored.setflags(False)
    return [stored] if batch == 1 else list(stored.reshape(frames, batch).T)


cdef as_float32(array):
    if array.dtype is FLOAT32:
        return array
    try:
        with np.errstate(all="ignore", over="raise"):
            return array.astype(FLOAT32)
    except FloatingPointError:
        raise FormatError("a value is too large for float32") from None


@lru_cache(maxsize=256)
def repeated(value, count, dtype):
    array = np.full(count, value, dtype)
    array.setflags(write=False)
    return array
