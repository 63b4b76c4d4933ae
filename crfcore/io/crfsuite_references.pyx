"""Follows the lists in a CRFsuite model file that say which features each attribute or label has."""

from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy

import numpy as np

cdef enum:
    HEAD = 12  # of a chunk: its name, its size and a count
    FEATURE = 20  # kind, source, label, weight


cdef inline int64_t get(const unsigned char[::1] chunk, int64_t place) except -1:
    cdef uint32_t word
    if not 0 <= place <= chunk.shape[0] - 4:
        raise ValueError("a reference points outside its part of the file")
    memcpy(&word, &chunk[place], 4)
    return word


def follow(
    const unsigned char[::1] features, const unsigned char[::1] references, int64_t start, int64_t kind,
    int64_t n_sources,
):
    """Each source's number of features, then their labels and weights, source by source.

    `references` begins at byte `start` of the file. Neither chunk is trusted; labels are left unchecked.
    """
    cdef int64_t n_features = get(features, 8)
    if HEAD + FEATURE * n_features != features.shape[0]:
        raise ValueError("the number of features is wrong")
    if not n_sources <= get(references, 8) <= (references.shape[0] - HEAD) // 4:
        raise ValueError("the number of references is wrong")
    cdef int32_t[::1] sizes = np.empty(n_sources, np.int32), labels = np.empty(n_features, np.int32)
    cdef double[::1] weights = np.empty(n_features)
    cdef int64_t source, k, place, size, feature, n = 0
    for source in range(n_sources):
        place = get(references, HEAD + 4 * source) - start
        size = get(references, place)
        if n + size > n_features:
            raise ValueError("there are more references than features")
        sizes[source] = size
        for k in range(size):
            feature = HEAD + FEATURE * get(references, place + 4 + 4 * k)
            if get(features, feature) != kind or get(features, feature + 4) != source:
                raise ValueError("a reference leads to another's feature")
            labels[n] = <int32_t>get(features, feature + 8)
            memcpy(&weights[n], &features[feature + 12], 8)
            if not isfinite(weights[n]):
                raise ValueError(f"a weight is {weights[n]}")
            n += 1
    return sizes.base, labels.base[:n], weights.base[:n]
