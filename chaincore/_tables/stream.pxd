cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t


cdef class Bytes:
    cdef object file
    cdef bytearray storage
    cdef uint8_t* data
    cdef Py_ssize_t position, end  # the unread bytes are data[position:end]
    cdef int64_t total_received
    cdef Py_ssize_t block  # bytes to ask of the file next
    cdef int64_t origin  # of data[0] in the file; a multiple of ALIGNMENT

    cdef void restart_at(self, int64_t offset) noexcept
    cdef Py_ssize_t receive(self, space) except -1
    cdef int make_room(self) except -1
    cdef bint fetch(self, Py_ssize_t count) except -1
    cdef int peek(self, Py_ssize_t ahead) except -2
    cdef const uint8_t* take(self, Py_ssize_t count) except NULL
    cdef const uint8_t* take_items(self, int64_t count, int size, int64_t extra=*) except NULL
    cdef take_array(self, int64_t count, shape, dtype)
    cdef int skip_spaces(self) except -2
    cdef unexpected(self, str expected)


@cython.final
cdef class Stream(Bytes):
    cdef public bint binary

    cdef Py_ssize_t word_length(self, str expected) except -1
    cdef str decode(self, Py_ssize_t length)
    cdef int skip_byte_order_mark(self) except -1
    cpdef str read_token(self)
    cpdef bint accept(self, str token) except -1
    cpdef expect(self, str token)
    cpdef bytes read_line(self)

    cdef double parse_number(self) except? -1
    cdef int32_t parse_int(self) except? -1
    cdef int32_t take_int32(self) except? -1
    cpdef int32_t read_int(self) except? -1
    cpdef int32_t read_count(self) except -1
    cpdef double read_real(self) except? -1

    cdef bint accept_byte(self, int byte) except -1
    cdef int open_bracket(self) except -1
    cdef read_ints(self, int group)

    cdef read_plain_matrix(self, dtype)
    cdef read_compressed_matrix(self, int method)
    cdef parse_matrix(self)
    cdef int32_t parse_named_count(self, str name) except -1
    cdef read_sparse_matrix(self)
