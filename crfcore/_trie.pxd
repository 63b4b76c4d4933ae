cimport cython
from libc.stdint cimport int32_t, uint32_t


cdef struct Nodes:
    # Node 0 is the root. Nodes are numbered level by level, and siblings in the order of their codes.
    const int32_t* codes  # the code point that leads to each node
    const int32_t* children  # node n has those from children[n] to before children[n + 1]
    const int32_t* values  # of the entry that ends at each node, or -1
    const int32_t* initials  # the root's child, or 0, for each code point below n_initials
    uint32_t n_initials


@cython.final
cdef class Trie:
    cdef Nodes nodes
    cdef readonly Py_ssize_t longest  # the length of the longest entry
    cdef object codes, children, values, initials  # the arrays that `nodes` points into

    cdef int adopt(self, object codes, object children, object values) except -1


cdef inline int32_t step(const Nodes* nodes, int32_t node, uint32_t code) noexcept nogil:
    # The child of a node for the next code point, or 0 if it has none.
    if node == 0:
        return nodes.initials[code] if code < nodes.n_initials else 0
    cdef int32_t first = nodes.children[node]
    cdef int32_t count = nodes.children[node + 1] - first
    cdef int32_t half
    while count > 1:
        half = count >> 1
        first += half if <uint32_t>nodes.codes[first + half] <= code else 0
        count -= half
    return first if count and <uint32_t>nodes.codes[first] == code else 0
