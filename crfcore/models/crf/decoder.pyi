from crfcore.features.columns import Columns
from crfcore.lattice.batch import Batch
from crfcore.models.crf.row_table import RowTable
from crfcore.models.labels import Label

class Decoder:
    bare: Batch
    def __init__(self, table: RowTable, bare: Batch) -> None: ...
    def labels(self, columns: Columns, names: list[Label]) -> list[list[Label]] | None: ...
