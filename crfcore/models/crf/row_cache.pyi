from crfcore._arrays import Floats
from crfcore.features.columns import Columns
from crfcore.models.crf.row_table import RowTable

def emissions(table: RowTable, columns: Columns) -> Floats: ...
