# One extension module for each instruction set and precision holds all the kernels, so that they inline
# into each other. The `def` entry points trust their callers in this package for shapes and index ranges.

cimport cython
from libc.math cimport INFINITY, NAN, exp, fabs, log, sqrt
from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.stdlib cimport free, malloc, qsort, realloc
from libc.string cimport memcpy, memset

from crfcore._kernels.row_sums cimport RowSums, RowTerm, TokenSpans, row_sums_in, token_spans_in
from crfcore._kernels.simd cimport *

import numpy as np

include "rows.pyx"
include "product.pyx"
include "scoring.pyx"
include "design_matrix.pyx"
include "transitions.pyx"
include "groups.pyx"
include "viterbi.pyx"
include "sentence.pyx"
include "nbest.pyx"
include "log_space.pyx"
include "forward_backward.pyx"
include "few_labels.pyx"
include "abreast.pyx"
include "sparse_forward_backward.pyx"
include "window_gradient.pyx"
include "spans.pyx"
include "row_sums.pyx"
include "cholesky.pyx"
include "quasi_newton.pyx"
include "online.pyx"
include "mistake_driven.pyx"
include "sgd.pyx"
include "gaussian.pyx"
include "poisson.pyx"
include "adagrad.pyx"
