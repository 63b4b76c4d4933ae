"""The curvature that outliers add to a whitened problem.

An outlier and a rival of its gold label make a wall: on one side their term is 0, and on the other it may
rise a million times as fast as the rest. The force on the wall is the rival's probability, and its curvature
is the force times the outlier's square. A step must slide along the walls that hold the weights back, and
leave the others behind.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from crfcore._arrays import Bools, Floats, Ints

STALE = 10  # by this factor the curvature may change before the coordinates are made anew
SHEER = 1e11
MOST_WALLS = 600
MOST_ENTRIES = 2**22


class Outliers(NamedTuple):
    """Labels that share a (features, labels) matrix in z, and the outliers' whitened values there."""

    labels: Ints  # any past the residuals' are not scored by tokens
    span: slice
    values: Floats


def most_walls(size: int) -> int:
    return min(MOST_WALLS, MOST_ENTRIES // size)


class Walls:
    """`residuals` gives the latest gradient by the outliers' scores. `curvature` is the usual one."""

    def __init__(self, parts: Sequence[Outliers], residuals: Callable[[], Floats], curvature: float) -> None:
        self.parts = parts
        self.residuals = residuals
        self.curvature = curvature
        self.squares = np.max([np.square(part.values).sum(1) for part in parts], axis=0)[:, None]
        self.golds = np.zeros(len(self.squares), np.intp)
        self.held = np.zeros_like(residuals())  # the forces that the coordinates allow for

    def _forces(self) -> Floats:
        residuals = self.residuals()
        self.golds = np.where(residuals.min(1) < -1e-12, residuals.argmin(1), self.golds)
        forces = np.maximum(residuals, 0)
        forces[np.arange(len(forces)), self.golds] = 0
        return forces

    def _stiffness(self, forces: Floats) -> Floats:
        """The diagonal of the Hessian by z, in units of the usual curvature."""
        both = forces.copy()
        both[np.arange(len(both)), self.golds] = forces.sum(1)
        diagonals = [
            np.einsum("nd,nd,nl->dl", outliers, outliers, both[:, labels[labels < both.shape[1]]]).ravel()
            for labels, _, outliers in self.parts
        ]
        return 1 + np.concatenate(diagonals) / self.curvature

    def have_risen(self) -> bool:
        forces = self._forces()
        is_new = (forces > STALE * self.held) & (forces * self.squares > STALE * self.curvature)
        return bool(is_new.any() and (self._stiffness(forces * is_new) > STALE).any())

    def sheer(self, at_full_force: bool) -> Bools:
        """The outliers whose gradient leaves no digits for the others'."""
        forces = 1 if at_full_force else self._forces().max(1)
        return forces * np.sqrt(self.squares[:, 0]) > SHEER * self.curvature

    def have_fallen(self) -> bool:
        return bool((STALE * self._stiffness(self._forces()) < self._stiffness(self.held)).any())

    def _stiffest(self, forces: Floats) -> tuple[tuple[Ints, Ints], Floats]:
        """Pairs (outliers, rivals), and for each the gradient by z of the rival's lead."""
        stiffness = (forces * self.squares).ravel() / self.curvature
        size = self.parts[-1].span.stop
        n = min(most_walls(size), int(np.count_nonzero(stiffness > 1)))
        outliers, rivals = np.divmod(np.argsort(-stiffness, kind="stable")[:n], forces.shape[1])
        normals = np.zeros((n, size))
        for labels, span, values in self.parts:
            signs = (labels == rivals[:, None]).astype(float) - (labels == self.golds[outliers, None])
            normals[:, span] = (values[outliers, :, None] * signs[:, None]).reshape(n, span.stop - span.start)
        return (outliers, rivals), normals

    def unopposed(self, slopes: Floats) -> Floats:
        """The part of a gradient that the walls at hand could not cancel."""
        from scipy.optimize import nnls

        forces = self._forces()
        pairs, normals = self._stiffest(forces)
        rest = slopes - forces[pairs] @ normals
        rows = normals / np.hypot.reduce(normals, axis=1, keepdims=True).clip(1e-300)
        try:
            return rest + nnls(rows.T, -rest, maxiter=30 * len(rows))[0] @ rows if len(rows) else rest
        except RuntimeError:  # it did not converge
            return slopes

    def roots(self, afresh: bool) -> Floats:
        """Of the Hessian by z. Unless it is `afresh`, no wall's curvature falls."""
        self.held = self._forces() if afresh else np.maximum(self.held, self._forces())
        pairs, normals = self._stiffest(self.held)
        return normals * np.sqrt(self.held[pairs])[:, None]
