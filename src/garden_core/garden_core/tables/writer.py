"""Writes tables in which text stays text when a spreadsheet opens them."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from garden_core.errors import InputError
from garden_core.files import write_atomically
from garden_core.tables.sources import WORKBOOKS

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
MAX_SHEET_ROWS = 1_048_576

# Columns by name, or rows that all have the same keys.
type TableData = Mapping[str, Iterable[Any]] | Sequence[Mapping[str, Any]]


def check_table_name(path: Path) -> None:
    if path.suffix.lower() in WORKBOOKS - {".xlsx"}:
        raise InputError(f"{path}: tables are written as .csv or .xlsx")


def write_table(path: str | Path, data: TableData, *, overwrite: bool = False) -> None:
    """Write a workbook if `path` ends in .xlsx, and CSV otherwise.

    Args:
        path: The file to write.
        data: Columns by name, or rows that all have the same keys.
        overwrite: Whether an existing file is replaced.

    Raises:
        InputError: The file exists, has another workbook suffix or cannot be written.
    """
    check_table_name(path := Path(path))
    if path.exists() and not overwrite:
        raise InputError(f"{path}: already exists; choose another name")
    if path.suffix.lower() == ".xlsx":
        content = _build_workbook(path, _to_rows(data))
    else:
        text = format_csv(data)
        # Excel needs the byte-order mark to see UTF-8; other readers do better without it.
        content = text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def format_csv(data: TableData) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in _to_rows(data))
    return text.getvalue()


def _to_rows(data: TableData) -> list[Sequence[Any]]:
    if not isinstance(data, Mapping):
        data = {name: [row[name] for row in data] for name in (data[0] if data else ())}
    # `tolist` converts an array far faster than `item` converts each of its elements.
    columns = (
        column.tolist() if isinstance(column, np.ndarray) else column for column in data.values()
    )
    return [list(data), *zip(*(map(_to_cell_value, column) for column in columns), strict=True)]


def _to_cell_value(value: Any) -> Any:
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        # Fifteen digits are all that a spreadsheet keeps, and they hide binary rounding.
        return float(f"{value:.15g}") if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, int) else str(value)


def _escape_formula(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip("'").startswith(FORMULA_STARTS)
    return f"'{value}" if risky else value


def _build_workbook(path: Path, rows: Sequence[Sequence[Any]]) -> bytes:
    from xlsxwriter import Workbook

    if len(rows) > MAX_SHEET_ROWS:
        raise InputError(f"{path}: {len(rows):,} rows do not fit in a sheet; write a .csv file")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row_index, row in enumerate(rows):
            for column_index, value in enumerate(row):
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(row_index, column_index, value)
    return content.getvalue()
