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
