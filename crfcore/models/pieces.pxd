from libc.stdint cimport int64_t


cdef struct TextSpans:
    # Spans of some texts that lie in one str, where text i begins at text_starts[i].
    const int64_t* text_starts
    Py_ssize_t n_texts
    const int64_t* starts
    const int64_t* ends
    Py_ssize_t n_spans


cdef list word_lists(str text, const TextSpans* spans)
cdef list entity_lists(
    str text, const TextSpans* spans, const int64_t* types, const double* probabilities, list names,
    type entity,
)
