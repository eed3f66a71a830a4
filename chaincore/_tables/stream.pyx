# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Kaldi's primitives, binary and text, parsed from a file that need not be seekable.

_stream.pyi documents the methods.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.errno cimport EINVAL
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t, uint8_t
from libc.string cimport memcmp, memcpy, memmove
from libcpp.vector cimport vector

from chaincore._tables.arrays cimport address_of
from chaincore._tables.decompress cimport CompressionHeader, decompress_by_quartiles, decompress_one_byte, decompress_two_bytes

import numpy as np

from chaincore._errors import FormatError, TruncatedError
from chaincore._files import Gunzipped

cdef enum:
    END = -1
    # Reads start small after a seek, and grow while the file is read in order.
    FIRST_BLOCK = 1 << 14
    LARGEST_BLOCK = 1 << 18
    ALIGNMENT = 16  # OpenFst pads to multiples of this in the stream
    LONGEST_WORD = 4096
    LONGEST_LINE = 1 << 24
    LARGEST_MATRIX = 0x7FFFFFFF  # values
    LARGEST_SPARSE_MATRIX = 1 << 28  # values, once dense

cdef object FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8"), INT32 = np.dtype("i4")
cdef object empty = np.empty


cdef struct SparseEntry:
    int32_t row, column
    float value


cdef inline bint is_space(int byte) noexcept:
    return byte == c' ' or c'\t' <= byte <= c'\r'


cdef array_from(const void* data, shape, dtype):
    array = empty(shape, dtype)
    cdef Py_ssize_t size = array.nbytes
    if size:
        memcpy(address_of(array), data, size)
    return array


cdef int check_size(int64_t rows, int64_t columns, int64_t limit, str kind) except -1:
    if rows * columns > limit:
        raise FormatError(f"a {kind} of {rows} x {columns} is past the limit of {limit} values")
    return 0


cdef too_few_bytes(expected, found):
    return TruncatedError(f"the data is cut short: expected {expected} more bytes, found {found}")


cdef class Bytes:
    """A window on a file. It grows only as bytes arrive, whatever size a header claims."""

    def __init__(self, file):
        self.file = file
        self.block = FIRST_BLOCK
        self.storage = PyByteArray_FromStringAndSize(NULL, FIRST_BLOCK)
        self.data = <uint8_t*>PyByteArray_AS_STRING(self.storage)

    @property
    def offset(self):
        return self.origin + self.position

    def seek(self, int64_t offset):
        if self.offset <= offset <= self.origin + self.end:
            self.position = offset - self.origin
            return
        try:
            self.file.seek(offset)
        except OSError as error:
            if error.errno != EINVAL:  # past the largest file that the system allows
                raise
            raise TruncatedError(f"the data is cut short: there is no byte {offset}") from None
        self.restart_at(offset)

    cdef void restart_at(self, int64_t offset) noexcept:
        self.block = FIRST_BLOCK
        self.position = self.end = offset % ALIGNMENT
        self.origin = offset - self.position

    def skip(self, count):
        if count >= 1 << 48:
            raise FormatError(f"expected a size, found {count}")
        self.seek(self.offset + count - 1)
        if self.peek(0) == END:
            raise TruncatedError(f"the data is cut short: expected {count} more bytes")
        self.position += 1

    def read_bytes(self, Py_ssize_t count):
        if count < 0:
            raise FormatError(f"expected a size, found {count}")
        return (<const char*>self.take(count))[:count]

    def peek_bytes(self, Py_ssize_t count):
        self.fetch(count)
        return (<const char*>self.data + self.position)[:min(count, self.end - self.position)]

    def parse_with(self, parse):
        cdef Py_ssize_t available
        while True:
            try:
                value, end = parse(memoryview(self.storage)[:self.end], self.position)
            except TruncatedError:
                available = self.end - self.position
                self.fetch(2 * available + 1)
                if self.end - self.position == available:
                    raise
            else:
                self.position = end
                return value

    cdef int make_room(self) except -1:
        cdef Py_ssize_t dropped = self.position - self.position % ALIGNMENT
        cdef const uint8_t* kept = self.data + dropped
        self.origin += dropped
        self.position -= dropped
        self.end -= dropped
        previous = self.storage
        if max(2 * self.end, self.block) > len(previous):
            self.storage = PyByteArray_FromStringAndSize(NULL, 2 * len(previous))
            self.data = <uint8_t*>PyByteArray_AS_STRING(self.storage)
        memmove(self.data, kept, self.end)
        return 0

    cdef Py_ssize_t receive(self, space) except -1:
        cdef Py_ssize_t count = self.file.readinto1(space)
        self.total_received += count
        return count

    cdef bint fetch(self, Py_ssize_t count) except -1:
        """Whether `count` unread bytes could be brought into the window."""
        cdef Py_ssize_t received
        while self.end - self.position < count:
            if self.end == len(self.storage):
                self.make_room()
            received = self.receive(memoryview(self.storage)[self.end:self.end + self.block])
            if received == 0:
                return False
            self.end += received
            self.block = min(2 * self.block, LARGEST_BLOCK)
        return True

    cdef int peek(self, Py_ssize_t ahead) except -2:
        if self.position + ahead >= self.end and not self.fetch(ahead + 1):
            return END
        return self.data[self.position + ahead]

    cdef const uint8_t* take(self, Py_ssize_t count) except NULL:
        """The next `count` bytes, which stay in place until the next read."""
        if self.end - self.position < count and not self.fetch(count):
            raise too_few_bytes(count, self.end - self.position)
        self.position += count
        return self.data + self.position - count

    cdef const uint8_t* take_items(self, int64_t count, int size, int64_t extra=0) except NULL:
        if not 0 <= count < (<int64_t>1) << 56:
            raise FormatError(f"expected a size, found {count}")
        return self.take(count * size + extra)

    cdef take_array(self, int64_t count, shape, dtype):
        """A large array bypasses the window, once the file has given that much data before."""
        cdef int size = dtype.itemsize
        cdef Py_ssize_t filled = self.end - self.position, received
        if not max(filled, LARGEST_BLOCK) // size < count <= self.total_received // size:
            return array_from(self.take_items(count, size), shape, dtype)
        array = empty(shape, dtype)
        memcpy(address_of(array), self.data + self.position, filled)
        space = memoryview(array).cast("B")
        offset_after = self.offset + len(space)
        while filled < len(space):
            received = self.receive(space[filled:])
            if received == 0:
                raise too_few_bytes(len(space), filled)
            filled += received
        self.restart_at(offset_after)
        return array

    cdef int skip_spaces(self) except -2:
        """Moves to the next byte that is not white space, and returns it."""
        while is_space(self.peek(0)):
            self.position += 1
        return self.peek(0)

    cdef unexpected(self, str expected):
        if self.peek(0) == END:
            return TruncatedError(f"the data is cut short: expected {expected}")
        found = self.peek_bytes(24)
        return FormatError(f"expected {expected}, found {repr((found.split() or [found])[0])[1:]}")


@cython.final
cdef class Stream(Bytes):
    # Words

    cdef Py_ssize_t word_length(self, str expected) except -1:
        cdef Py_ssize_t length = 0
        self.skip_spaces()
        while self.peek(length) > c' ' and length < LONGEST_WORD:
            length += 1
        if self.peek(length) > c' ':
            raise FormatError(f"expected {expected}, found a word past the limit of {length} bytes")
        if length == 0 or not (is_space(self.peek(length)) or self.peek(length) == END):
            raise self.unexpected(expected)
        if self.binary and self.peek(length) == END:
            raise TruncatedError(f"the data is cut short inside {expected}")
        return length

    cdef str decode(self, Py_ssize_t length):
        return PyUnicode_DecodeUTF8(<char*>self.data + self.position, length, "surrogateescape")

    def read_key(self):
        self.binary = False
        self.skip_spaces()
        self.skip_byte_order_mark()  # files joined by `cat` have one each
        if self.skip_spaces() == END:
            return None
        cdef Py_ssize_t length = self.word_length("a key")
        key = self.decode(length)
        self.position += length
        if self.peek(0) == c' ' or self.peek(0) == c'\t':
            self.position += 1
        return key

    def read_header(self):
        if type(self.file) is Gunzipped:
            self.file.begin_object()
        self.skip_byte_order_mark()
        self.binary = self.peek(0) == 0
        if self.binary and self.take(2)[1] != c'B':
            self.position -= 2
            raise self.unexpected("the binary mark \\0B")

    cdef int skip_byte_order_mark(self) except -1:
        if self.peek(0) == 0xEF and self.peek_bytes(3) == b"\xef\xbb\xbf":
            self.position += 3
        return 0

    def at_end(self):
        return self.skip_spaces() == END

    cpdef str read_token(self):
        cdef Py_ssize_t length = self.word_length("a token")
        token = self.decode(length)
        self.position += length + self.binary
        return token

    def peek_token(self):
        return self.decode(self.word_length("a token"))

    cpdef bint accept(self, str token) except -1:
        cdef Py_ssize_t length
        cdef const char* text = PyUnicode_AsUTF8AndSize(token, &length)
        if not self.binary:
            self.skip_spaces()
        cdef int after = self.peek(length)
        if not (is_space(after) or (after == END and not self.binary)):
            return False
        if self.end - self.position < length:
            return False
        if memcmp(self.data + self.position, text, length) != 0:
            return False
        self.position += length + self.binary
        return True

    cpdef expect(self, str token):
        if self.accept(token):
            return
        if not self.fetch(len(token) + 1):
            raise TruncatedError(f"the data is cut short: expected {token}")
        raise self.unexpected(token)

    cpdef bytes read_line(self):
        cdef Py_ssize_t length = 0
        while self.peek(length) != c'\n' and self.peek(length) != c'\r':
            if self.peek(length) == END:
                raise TruncatedError("the data is cut short: expected the end of a line")
            length += 1
            if length > LONGEST_LINE:
                raise FormatError(f"a line is past the limit of {<int>LONGEST_LINE} bytes")
        line = self.read_bytes(length)
        # Windows turns CRLF into CR CR LF when it writes it as text.
        if self.take(1)[0] == c'\r':
            length = self.peek(0) == c'\r'
            if self.peek(length) == c'\n':
                self.position += length + 1
        return line

    # Numbers

    cdef double parse_number(self) except? -1:
        cdef char[64] text
        cdef char* stop = text
        cdef int length = 0
        cdef double value = 0
        cdef int byte = self.skip_spaces()
        while byte > c' ' and byte != c']' and byte != c';' and byte != c',' and length < 63:
            text[length] = byte
            length += 1
            byte = self.peek(length)
        text[length] = 0
        try:
            value = PyOS_string_to_double(text, &stop, NULL)
        except ValueError:
            length = 0
        if length == 0 or length == 63 or stop[0] != 0:
            raise self.unexpected("a number")
        self.position += length
        return value

    cdef int32_t parse_int(self) except? -1:
        cdef double value = self.parse_number()
        if not (INT32_MIN <= value <= INT32_MAX and value == <int32_t>value):
            raise FormatError(f"expected a 32-bit integer, found {value}")
        return <int32_t>value

    cdef int32_t take_int32(self) except? -1:
        cdef int32_t value
        memcpy(&value, self.take(4), 4)
        return value

    cpdef int32_t read_int(self) except? -1:
        if not self.binary:
            return self.parse_int()
        # The size byte is negated for unsigned types.
        if self.peek(0) != 4 and self.peek(0) != 256 - 4:
            raise self.unexpected("a 32-bit integer")
        self.position += 1
        return self.take_int32()

    cpdef int32_t read_count(self) except -1:
        cdef int32_t count = self.read_int()
        if count < 0:
            raise FormatError(f"expected a count, found {count}")
        return count

    cpdef double read_real(self) except? -1:
        cdef float narrow
        cdef double wide
        if not self.binary:
            return self.parse_number()
        if self.peek(0) == 4:
            memcpy(&narrow, self.take(5) + 1, 4)
            return narrow
        if self.peek(0) == 8:
            memcpy(&wide, self.take(9) + 1, 8)
            return wide
        raise self.unexpected("a real number")

    def read_bool(self):
        cdef int byte = self.peek(0) if self.binary else self.skip_spaces()
        if byte != c'T' and byte != c'F':
            raise self.unexpected("T or F")
        self.position += 1
        return byte == c'T'

    # Vectors

    cdef bint accept_byte(self, int byte) except -1:
        if self.skip_spaces() != byte:
            return False
        self.position += 1
        return True

    cdef int open_bracket(self) except -1:
        if not self.accept_byte(c'['):
            raise self.unexpected("[")
        return 0

    cdef read_ints(self, int group):
        cdef vector[int32_t] values
        cdef int size
        cdef int64_t count
        if self.binary:
            size = self.peek(0)
            if size != 1 and size != 4:
                raise self.unexpected("a vector of integers")
            self.position += 1
            count = <int64_t>self.take_int32() * group
            stored = array_from(self.take_items(count, size), count, INT32 if size == 4 else "u1")
            return stored.astype(INT32, copy=False)
        self.open_bracket()
        while not self.accept_byte(c']'):
            values.push_back(self.parse_int())
            if values.size() % group and not self.accept_byte(c','):
                raise self.unexpected("a comma")
        if values.size() % group:
            raise FormatError("the last pair of integers lacks its second half")
        return array_from(values.data(), values.size(), INT32)

    def read_int_vector(self):
        return self.read_ints(1)

    def read_int_pairs(self):
        return self.read_ints(2).reshape(-1, 2)

    def read_vector(self):
        cdef vector[float] values
        if self.binary:
            dtype = FLOAT32 if self.accept("FV") else FLOAT64 if self.accept("DV") else None
            if dtype is None:
                raise self.unexpected("a vector")
            count = self.read_count()
            return self.take_array(count, count, dtype)
        self.open_bracket()
        while not self.accept_byte(c']'):
            values.push_back(<float>self.parse_number())
        return array_from(values.data(), values.size(), FLOAT32)

    # Matrices

    def read_matrix(self):
        if not self.binary:
            return self.read_sparse_matrix() if self.skip_spaces() == c'r' else self.parse_matrix()
        if self.accept("FM"):
            return self.read_plain_matrix(FLOAT32)
        if self.accept("CM"):
            return self.read_compressed_matrix(1)
        if self.accept("CM2"):
            return self.read_compressed_matrix(2)
        if self.accept("CM3"):
            return self.read_compressed_matrix(3)
        if self.accept("DM"):
            return self.read_plain_matrix(FLOAT64)
        if self.accept("SM"):
            return self.read_sparse_matrix()
        raise self.unexpected("a matrix")

    cdef read_plain_matrix(self, dtype):
        cdef int64_t rows = self.read_count(), columns = self.read_count()
        check_size(rows, columns, LARGEST_MATRIX, "matrix")
        return self.take_array(rows * columns, (rows, columns), dtype)

    cdef read_compressed_matrix(self, int method):
        cdef CompressionHeader header
        memcpy(&header, self.take(sizeof(header)), sizeof(header))
        if header.rows < 0 or header.columns < 0:
            raise FormatError(f"a compressed matrix claims {header.rows} x {header.columns} values")
        check_size(header.rows, header.columns, LARGEST_MATRIX, "matrix")
        if header.columns == 0 and self.peek_bytes(4) == b"\0\0\0\0":
            self.position += 4  # Kaldi writes one field too many for an empty matrix.
        cdef const uint8_t* body = self.take_items(
            <int64_t>header.rows * header.columns,
            2 if method == 2 else 1,
            8 * <int64_t>header.columns if method == 1 else 0,
        )
        matrix = empty((header.rows, header.columns), FLOAT32)
        cdef float* out = <float*>address_of(matrix)
        if method == 1:
            decompress_by_quartiles(header, body, out)
        elif method == 2:
            decompress_two_bytes(header, body, out)
        else:
            decompress_one_byte(header, body, out)
        return matrix

    cdef parse_matrix(self):
        cdef vector[float] values
        cdef Py_ssize_t rows = 0, columns = 0, in_row = 0
        cdef int byte = 0
        if self.skip_spaces() != c'[':
            raise self.unexpected("a matrix")
        self.position += 1
        while byte != c']':
            byte = self.peek(0)
            if not (is_space(byte) or byte == c';' or byte == c']'):
                values.push_back(<float>self.parse_number())
                in_row += 1
                continue
            self.position += 1
            if in_row and byte != c' ' and byte != c'\t':
                if rows and in_row != columns:
                    raise FormatError(
                        f"row {rows} of a matrix has {in_row} values, but row 0 has {columns}"
                    )
                rows, columns, in_row = rows + 1, in_row, 0
                check_size(rows, columns, LARGEST_MATRIX, "matrix")
        return array_from(values.data(), (rows, columns), FLOAT32)

    cdef int32_t parse_named_count(self, str name) except -1:
        self.skip_spaces()
        if self.peek_bytes(len(name)) != name.encode():
            raise self.unexpected(name)
        self.position += len(name)
        return self.read_count()

    cdef read_sparse_matrix(self):
        cdef int32_t rows = self.read_count() if self.binary else self.parse_named_count("rows=")
        cdef int32_t columns = 0, row_length, row
        cdef vector[SparseEntry] entries
        for row in range(rows):
            if self.binary:
                self.expect("SV")
            row_length = self.read_count() if self.binary else self.parse_named_count("dim=")
            if row and row_length != columns:
                raise FormatError(
                    f"row {row} of a sparse matrix has dimension {row_length}, not {columns}"
                )
            columns = row_length
            check_size(rows, columns, LARGEST_SPARSE_MATRIX, "sparse matrix")
            if self.binary:
                for _ in range(self.read_count()):
                    entries.push_back(read_sparse_entry(self, row, columns))
            else:
                self.open_bracket()
                while not self.accept_byte(c']'):
                    entries.push_back(read_sparse_entry(self, row, columns))
        matrix = np.zeros((rows, columns), FLOAT32)
        cdef float* out = <float*>address_of(matrix)
        for entry in entries:
            out[entry.row * columns + entry.column] = entry.value
        return matrix


cdef SparseEntry read_sparse_entry(Stream stream, int32_t row, int32_t columns) except *:
    cdef int32_t column = stream.read_count()
    if column >= columns:
        raise FormatError(f"a sparse matrix of {columns} columns has column {column}")
    return SparseEntry(row, column, <float>stream.read_real())
