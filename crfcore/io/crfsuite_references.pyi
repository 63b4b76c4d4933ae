from crfcore._arrays import Floats, Ints

def follow(
    features: memoryview, references: memoryview, start: int, kind: int, n_sources: int
) -> tuple[Ints, Ints, Floats]: ...
