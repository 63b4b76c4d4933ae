from crfcore.features.columns import Columns

class PatternSearch:
    def __init__(self, columns: Columns, grow: bool) -> None: ...
