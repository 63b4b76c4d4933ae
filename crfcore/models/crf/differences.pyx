"""The features of one labelling less those of another, read from a shard's Design."""

from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.stdlib cimport free
from libc.string cimport memset

from crfcore.features.buffer cimport Buffer, extend, put_int64
from crfcore.features.strings cimport to_array

import numpy as np

cdef enum:
    LONGEST = 4  # tokens in a row of the result


cdef struct Entries:
    Buffer offsets
    Buffer indices
    Buffer values


cdef inline int put(Entries* out, int32_t index, double value) except -1 nogil:
    if index >= 0:
        (<int32_t*>extend(&out.indices, 4))[0] = index
        (<double*>extend(&out.values, 8))[0] = value
    return 0


def differences(
    design, const int32_t[:, ::1] step_weights, const int64_t[::1] offsets, const int32_t[::1] ours,
    const int32_t[::1] theirs, const double[::1] factors, const double[:, :] dense=None,
    const int64_t[:, ::1] dense_weights=None,
):
    """Sparse rows (offsets, weights' indices, values): one for each short run of tokens whose labels differ.

    `step_weights` has each transition's index, or -1. `factors` go with the sequences. `dense_weights` has
    the index for each column of `dense` and each label.
    """
    cdef const int32_t[::1] indices = design.indices, cells = design.cells
    cdef const uint16_t[::1] uses = design.uses
    cdef const double[::1] entry_values = design.entry_values, use_values = design.use_values
    cdef Py_ssize_t width = design.width, n_tokens = ours.shape[0], entry = design.windows[0, 2]
    cdef int32_t[:, ::1] common = np.full((design.n_common, width), -1, np.int32)
    common.base.reshape(-1)[design.cells[:entry] - n_tokens * width] = design.indices[:entry]
    cdef int64_t[:, ::1] used = np.empty((n_tokens, 2), np.int64)  # each token's range of uses
    ends = np.cumsum(design.n_uses, dtype=np.int64)
    used.base[design.tokens] = np.column_stack([ends - design.n_uses, ends])

    cdef Entries out
    memset(&out, 0, sizeof(out))
    cdef Py_ssize_t s, t, k, label, run
    cdef double value
    try:
        with nogil:
            for s in range(offsets.shape[0] - 1):
                run = 0
                for t in range(offsets[s], offsets[s + 1]):
                    if ours[t] != theirs[t] and run % LONGEST == 0:
                        put_int64(&out.offsets, out.indices.size // 4)
                    if run or (ours[t] != theirs[t] and t > offsets[s]):
                        put(&out, step_weights[ours[t - 1], ours[t]], factors[s])
                        put(&out, step_weights[theirs[t - 1], theirs[t]], -factors[s])
                    run = run + 1 if ours[t] != theirs[t] else 0
                    if not run:
                        continue
                    for k in range(used[t, 0], used[t, 1]):
                        value = factors[s] if use_values is None else factors[s] * use_values[k]
                        put(&out, common[uses[k], ours[t]], value)
                        put(&out, common[uses[k], theirs[t]], -value)
                    for k in range(0 if dense is None else dense.shape[1]):
                        put(&out, dense_weights[k, ours[t]], factors[s] * dense[t, k])
                        put(&out, dense_weights[k, theirs[t]], -factors[s] * dense[t, k])
                    while entry < cells.shape[0] and cells[entry] < (t + 1) * width:
                        label = cells[entry] - t * width
                        if label == ours[t] or label == theirs[t]:
                            value = factors[s] if entry_values is None else factors[s] * entry_values[entry]
                            put(&out, indices[entry], value if label == ours[t] else -value)
                        entry += 1
            put_int64(&out.offsets, out.indices.size // 4)
        return (
            to_array(&out.offsets, np.int64), to_array(&out.indices, np.int32), to_array(&out.values, float),
        )
    finally:
        free(out.offsets.data)
        free(out.indices.data)
        free(out.values.data)
