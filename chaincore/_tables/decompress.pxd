# cython: cdivision=True
"""Kaldi's three matrix compressions. The order and width of each operation decide the last bit."""

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memcpy


cdef struct CompressionHeader:
    float minimum
    float span
    int32_t rows
    int32_t columns


cdef inline float load_u16(const uint8_t* codes, Py_ssize_t i) noexcept nogil:
    cdef uint16_t code
    memcpy(&code, codes + 2 * i, 2)
    return code


cdef inline void decompress_two_bytes(
    CompressionHeader header, const uint8_t* codes, float* out
) noexcept nogil:
    cdef float step = <float>(header.span * (1.0 / 65535.0))
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>header.rows * header.columns):
        out[i] = header.minimum + load_u16(codes, i) * step


cdef inline void decompress_one_byte(
    CompressionHeader header, const uint8_t* codes, float* out
) noexcept nogil:
    cdef float step = <float>(header.span * (1.0 / 255.0))
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>header.rows * header.columns):
        out[i] = header.minimum + <float>codes[i] * step


cdef inline void draw_segment(float* values, int steps, float low, float high) noexcept nogil:
    """values[1:steps + 1] rise evenly to `high`."""
    cdef float rise = high - low, scaled
    cdef double inverse_steps = 1.0 / steps
    cdef int step
    for step in range(1, steps + 1):
        scaled = rise * <float>step
        values[step] = <float>(low + scaled * inverse_steps)


cdef inline void decompress_by_quartiles(
    CompressionHeader header, const uint8_t* body, float* out
) noexcept nogil:
    # body: [columns][4] 16-bit quartiles, then [columns][rows] codes.
    cdef float[4] quartile
    cdef float[256] value_of
    cdef float step = header.span * <float>(1.0 / 65535.0)
    cdef const uint8_t* codes = body + 8 * <Py_ssize_t>header.columns
    cdef Py_ssize_t row, column, i
    for column in range(header.columns):
        for i in range(4):
            quartile[i] = header.minimum + step * load_u16(body, 4 * column + i)
        value_of[0] = quartile[0]
        draw_segment(&value_of[0], 64, quartile[0], quartile[1])
        draw_segment(&value_of[64], 128, quartile[1], quartile[2])
        draw_segment(&value_of[192], 63, quartile[2], quartile[3])
        for row in range(header.rows):
            out[row * header.columns + column] = value_of[codes[column * header.rows + row]]
