"""Numbers the distinct tokens."""

from libc.stdint cimport int32_t

from crfcore.features.columns cimport Columns
from crfcore.features.strings cimport Keys, StringTable, find_all

import numpy as np


def token_ids(Columns tokens not None, StringTable names not None, bint add):
    """The id of each plain token; -1 for one that is absent and not to be added."""
    if tokens.n_columns:
        raise ValueError("rows of columns are not plain tokens")
    cdef int32_t[::1] ids = np.empty(tokens.n_tokens, np.int32)
    cdef Keys keys
    keys.text, keys.ends = tokens.text, tokens.bounds
    keys.ends.data += 8  # the first bound ends no token
    keys.ends.size -= 8
    with nogil:
        find_all(&names.table, &keys, &ids[0], add)
    return ids.base
