from crfcore._arrays import Floats, Ints

def gather_by_gram(
    attributes: Ints,
    grams: Ints,
    first_cells: Ints,
    n_grams: int,
    offsets: Ints,
    labels: Ints,
    weights: Floats,
) -> tuple[Ints, Ints, Floats]: ...
def spread_on_grid(
    attributes: Ints, starts: Ints, size: int, offsets: Ints, labels: Ints, weights: Floats, unit: float
) -> tuple[Ints, float] | None: ...
