"""A dictionary over code points, as a trie in three flat arrays. _trie.pxd has the layout and the step."""

cimport cython
from cpython.unicode cimport PyUnicode_4BYTE_KIND, PyUnicode_FromKindAndData
from libc.stdint cimport int32_t

import numpy as np

cdef enum:
    MOST_CODES = 1000
    CODE_BITS = 21

MAX_LENGTH = MOST_CODES
PARTS = ("codes", "children", "values")


@cython.final
cdef class Trie:
    """Entries and their values, which are integers from 0. An entry that comes twice keeps its last value."""

    def __init__(self, entries=(), values=()):
        lengths = np.fromiter(map(len, entries), np.int64, len(entries))
        values = np.asarray(values, np.int32)
        if values.shape != lengths.shape or values.min(initial=0) < 0:
            raise ValueError("each entry needs one value, and none may be negative")
        for number in np.flatnonzero((lengths == 0) | (lengths > MAX_LENGTH)):
            raise ValueError(
                f"an entry must have 1 to {MAX_LENGTH} characters, "
                f"but {entries[number]!r:.40} has {lengths[number]}"
            )
        text = np.frombuffer("".join(entries).encode("utf-32-le", "surrogatepass"), "<i4")
        codes, children, node_values = grow(text, lengths, values)
        self.adopt(codes, children, node_values)

    @staticmethod
    def from_arrays(arrays, prefix, n_values):
        """The trie that `arrays(prefix)` gave, if its arrays are sound and its values below `n_values`."""
        codes, children, values = [arrays[f"{prefix}_{part}"] for part in PARTS]
        n = codes.size
        if not n or [codes.shape, children.shape, values.shape] != [(n,), (n + 1,), (n,)]:
            raise ValueError(f"the arrays of {prefix} differ in size")
        if not codes.dtype == children.dtype == values.dtype == np.int32:
            raise ValueError(f"the arrays of {prefix} are not of int32")
        if children[0] != 1 or children[n] != n or (children[1:] < children[:n]).any():
            raise ValueError(f"the nodes of {prefix} are not a tree")
        if codes.min() < 0 or codes.max() > 0x10FFFF:
            raise ValueError(f"{prefix} holds a number that is no character")
        if values[0] != -1 or values.min() < -1 or values.max() >= n_values:
            raise ValueError(f"{prefix} holds a value out of range")
        cdef Trie trie = Trie.__new__(Trie)
        trie.adopt(codes, children, values)
        return trie

    def arrays(self, prefix):
        arrays = [self.codes, self.children, self.values]
        return {f"{prefix}_{part}": array for part, array in zip(PARTS, arrays)}

    def __reduce__(self):
        return restore, (self.arrays("trie"),)

    def __len__(self):
        return int(np.count_nonzero(self.values >= 0))

    def get(self, str entry not None):
        """An entry's value, or -1."""
        cdef int32_t node = 0
        cdef Py_UCS4 code
        for code in entry:
            node = step(&self.nodes, node, code)
            if node == 0:
                return -1
        return self.nodes.values[node]

    def items(self):
        """The entries, shortest first, and their values."""
        cdef const int32_t[::1] parents = np.repeat(
            np.arange(-1, len(self.codes), dtype=np.int32), np.diff(self.children, prepend=0)
        )
        cdef int32_t[MOST_CODES] text
        cdef Py_ssize_t last, node, start
        entries = []
        for last in range(parents.shape[0]):
            if self.nodes.values[last] < 0:
                continue
            node = last
            start = MOST_CODES
            while node:
                start -= 1
                text[start] = self.nodes.codes[node]
                node = parents[node]
            entries.append(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, &text[start], MOST_CODES - start))
        return entries, self.values[self.values >= 0]

    cdef int adopt(self, object codes, object children, object values) except -1:
        self.codes, self.children, self.values = codes, children, values
        first_codes = codes[1:children[1]]
        self.initials = np.zeros(first_codes.max(initial=0) + 1, np.int32)
        self.initials[first_codes] = np.arange(1, children[1])
        self.nodes = Nodes(
            start_of(codes), start_of(children), start_of(values), start_of(self.initials), len(self.initials)
        )
        # A level's children are the next level. In a tree, the levels end with the last node.
        cdef Py_ssize_t level_end = 1
        self.longest = 0
        while level_end < len(codes):
            level_end = self.nodes.children[level_end]
            self.longest += 1
            if self.longest > MOST_CODES:
                raise ValueError("a dictionary's nodes are not a tree, or are too deep")
        return 0


def restore(arrays):
    return Trie.from_arrays(arrays, "trie", 2**31)


cdef const int32_t* start_of(const int32_t[::1] array) noexcept:
    return &array[0]


cdef tuple grow(text, lengths, values):
    # Level by level: the distinct pairs (node, next code point) of the entries that go on are the new nodes.
    ends = np.cumsum(lengths)
    places = ends - lengths
    nodes = np.zeros(len(lengths), np.int64)
    edges = [np.zeros(1, np.int64)]
    node_values = [np.full(1, -1, np.int32)]
    n_nodes = 1
    while len(nodes):
        level, inverse = np.unique(nodes << CODE_BITS | text[places], return_inverse=True)
        places = places + 1
        going = places < ends
        level_values = np.full(len(level), -1, np.int32)
        level_values[inverse[~going]] = values[~going]
        edges.append(level)
        node_values.append(level_values)
        nodes = n_nodes + inverse[going]
        n_nodes += len(level)
        places, ends, values = places[going], ends[going], values[going]
    edges = np.concatenate(edges)
    children = 1 + np.searchsorted(edges[1:] >> CODE_BITS, np.arange(n_nodes + 1))
    codes = edges & (1 << CODE_BITS) - 1
    return codes.astype(np.int32), children.astype(np.int32), np.concatenate(node_values)
