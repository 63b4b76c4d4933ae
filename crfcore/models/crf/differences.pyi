from crfcore._arrays import Floats, Ints
from crfcore.models.crf.shard import Design

def differences(
    design: Design,
    step_weights: Ints,
    offsets: Ints,
    ours: Ints,
    theirs: Ints,
    factors: Floats,
    dense: Floats | None = None,
    dense_weights: Ints | None = None,
) -> tuple[Ints, Ints, Floats]: ...
