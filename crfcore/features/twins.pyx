"""Finds attributes that occur in exactly the same tokens, such as all those that only one token has."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcmp

import numpy as np

cdef enum:
    ALONE = -1


cdef struct Group:
    # Attributes that no token has told apart so far.
    int64_t token  # the latest that had any of them
    int32_t heir  # the group of those that it had; for a group that is not in use, the next such one
    int32_t size


def first_twins(
    const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values,
    const int64_t[::1] label_offsets, const int32_t[::1] labels,
):
    """For each attribute, the first one with the same tokens if that has the same labels, or else itself.

    An attribute with a value other than 1, or that is twice in a token, has no twins.
    """
    cdef Py_ssize_t a, first, size, n_attributes = label_offsets.shape[0] - 1
    cdef const int32_t[::1] group_of = grouped(offsets, ids, values, n_attributes)
    cdef int32_t[::1] first_of = np.full(n_attributes + 1, -1, np.int32)
    cdef int32_t[::1] twins = np.arange(n_attributes, dtype=np.int32)
    with nogil:
        for a in range(n_attributes):
            if group_of[a] == ALONE:
                continue
            if first_of[group_of[a]] < 0:
                first_of[group_of[a]] = a
            first, size = first_of[group_of[a]], label_offsets[a + 1] - label_offsets[a]
            if size != label_offsets[first + 1] - label_offsets[first]:
                continue
            if memcmp(&labels[label_offsets[a]], &labels[label_offsets[first]], 4 * size) == 0:
                twins[a] = first
    return twins.base


cdef int32_t[::1] grouped(
    const int64_t[::1] offsets, const int32_t[::1] ids, const double[::1] values, Py_ssize_t n_attributes,
):
    # All start in one group, and each token splits the groups of which it has some members.
    cdef int32_t[::1] group_of = np.zeros(n_attributes, np.int32)
    cdef int64_t[:, ::1] memory = np.empty((n_attributes + 1, 2), np.int64)
    cdef Group* groups = <Group*>&memory[0, 0]
    cdef Group* group
    cdef const double* numbers = NULL if values is None else <double*>&values[0]
    cdef Py_ssize_t t, k
    cdef int32_t old, new, n_groups = 1, unused = ALONE
    groups[0] = Group(-1, 0, n_attributes)
    with nogil:
        for t in range(offsets.shape[0] - 1):
            for k in range(offsets[t], offsets[t + 1]):
                old = group_of[ids[k]]
                if old == ALONE:
                    continue
                group = groups + old
                if numbers != NULL and numbers[k] != 1:
                    new = ALONE
                elif group.token == t:
                    new = group.heir
                elif group.size == 1:
                    new = ALONE
                else:
                    if unused == ALONE:
                        new = n_groups
                        n_groups += 1
                    else:
                        new = unused
                        unused = groups[new].heir
                    groups[new] = Group(t, ALONE, 0)
                    group.token, group.heir = t, new
                group_of[ids[k]] = new
                if new != ALONE:
                    groups[new].size += 1
                if group.token == t and group.heir == ALONE:
                    continue  # a repeat; its group may yet get members, so it must stay in use
                group.size -= 1
                if group.size == 0:
                    group.heir, unused = unused, old
    return group_of
