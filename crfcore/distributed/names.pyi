from crfcore._arrays import Ints
from crfcore.features.strings import StringTable

def ids_in(whole: StringTable, part: StringTable, add: bool) -> Ints: ...
