from crfcore._arrays import Floats, Ints

def first_twins(
    offsets: Ints, ids: Ints, values: Floats | None, label_offsets: Ints, labels: Ints
) -> Ints: ...
