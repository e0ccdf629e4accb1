"""The one reader and writer of CSV files and spreadsheets."""

from garden_core.tables.dates import DateOrder
from garden_core.tables.headers import LENGTH_M, VOLUME_ML
from garden_core.tables.reader import read_table, read_tables
from garden_core.tables.table import Table
from garden_core.tables.writer import check_table_name, format_csv, write_table

__all__ = [
    "LENGTH_M",
    "VOLUME_ML",
    "DateOrder",
    "Table",
    "check_table_name",
    "format_csv",
    "read_table",
    "read_tables",
    "write_table",
]
