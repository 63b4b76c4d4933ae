from crfcore._arrays import Ints
from crfcore.features.columns import Columns
from crfcore.features.strings import StringTable

def token_ids(tokens: Columns, names: StringTable, add: bool) -> Ints: ...
