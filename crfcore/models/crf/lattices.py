"""A template's scores on a model's lattice, in the forms that the compiled decoder takes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from crfcore._arrays import Bools, Ints
from crfcore._kernels import float32, float64
from crfcore.lattice.batch import Batch, pad, prepare
from crfcore.models.crf.row_table import GRID, RowTable
from crfcore.models.limits import MAX_SCORES

if TYPE_CHECKING:
    from crfcore._kernels.interface import RowLattice

FEW_LABELS = 4  # for which float64 has the quicker kernel


class Lattices(NamedTuple):
    double: "RowLattice"
    longest: int  # tokens in a sequence
    single: "RowLattice | None" = None
    longest_single: int = 0  # up to which float32 finds the same best paths

    @classmethod
    def of(cls, table: RowTable, bare: Batch, types: Ints, joins: Bools) -> "Lattices":
        """From a model's bare lattice, and its spans as SpanPosteriors takes them."""
        double = float64.RowLattice(bare.transitions, bare.emissions, float64.SpanRules(types, joins))
        lattices = cls(double, MAX_SCORES // table.n_labels)
        matrix = bare.transitions.matrices[0]
        steps = np.concatenate([matrix, bare.scores]) / GRID
        steps = steps[steps > -np.inf]
        if not table.is_single or table.n_labels <= FEW_LABELS or (steps != np.rint(steps)).any():
            return lattices
        single = float32.RowLattice(prepare(matrix, np.float32), pad(bare.scores, np.float32))
        longest = int(2**24 // (table.largest / GRID + np.abs(steps).max(initial=1))) - 2
        return lattices._replace(single=single, longest_single=longest)
