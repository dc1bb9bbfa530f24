"""Tables as solvers and spreadsheets save them."""

from locum.tables.reading import open_table, read_table, table_pieces
from locum.tables.table import Reading, Table
from locum.tables.writing import write_csv

__all__ = ["Reading", "Table", "open_table", "read_table", "table_pieces", "write_csv"]
