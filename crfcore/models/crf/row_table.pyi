from crfcore._arrays import Floats, Ints
from crfcore.features.expansion import Expander

GRID: float

class RowTable:
    n_labels: int
    largest: float
    is_single: bool
    def __init__(
        self, expander: Expander, offsets: Ints, labels: Ints, weights: Floats, n_labels: int
    ) -> None: ...
