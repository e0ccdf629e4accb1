"""The raw cells of a CSV file or a workbook, within the size limits."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from garden_core.errors import InputError, format_unknown_name_error

MAX_BYTES = 50_000_000
MAX_UNPACKED_BYTES = 300_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 10_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
DELIMITERS = ",;\t|"
WHITESPACE = " "
# A quoted text, or a word with the unit in brackets or the time of day that follows it.
_BLANK_SEPARATED_CELL = re.compile(r'"[^"]*"|\S+(?:(?<![)\]]) [(\[][^\s)\]]+[)\]]| \d\d?:\d\d\S*)?')

type Grid = list[list[str]]


class StoredNumber(str):
    """A workbook's own number, which unlike a typed one always has a decimal point."""


def check_size(path: Path, rows: int, columns: int, cells: int | None = None) -> None:
    for count, limit, dimension in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (cells or rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise InputError(f"{path}: {count:,} {dimension}; a table may have at most {limit:,}")


def decode_text(path: Path, content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        reason = "not UTF-8 text; save the file as 'CSV UTF-8' or as .xlsx"
        raise InputError(f"{path}, row {line}: {reason}") from None


def parse_csv_rows(text: str, delimiter: str, limit: int | None = None) -> Grid:
    """Split `text` into cells. `WHITESPACE` as `delimiter` stands for any run of blanks."""
    lines = io.StringIO(text, newline=None)
    if delimiter == WHITESPACE:
        return [
            [cell.strip('"') for cell in _BLANK_SEPARATED_CELL.findall(line.lstrip("# "))]
            for line in islice(lines, limit)
        ]
    return list(islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), limit))


def read_sheets(path: Path, content: bytes, sheet_name: str | None) -> Iterator[tuple[str, Grid]]:
    """The one named, or else all that are not hidden."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_unpacked_size(path, zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet_name is not None and sheet_name not in book.sheet_names:
            raise InputError(
                f"{path}: {format_unknown_name_error('sheet', sheet_name, book.sheet_names)}"
            )
        visible_names = [
            s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible
        ]
        for name in visible_names if sheet_name is None else [sheet_name]:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            check_size(path, last_row, last_column + 1)
            rows = sheet.to_python(skip_empty_area=False)
            yield name, [[_to_text(cell) for cell in row] for row in rows]
    except InputError:
        raise
    except Exception as error:  # damage surfaces as the errors of zipfile, zlib or calamine
        raise InputError(f"{path}: not a readable workbook: {error}") from None


def _to_text(cell: object) -> str:
    return StoredNumber(repr(cell).removesuffix(".0")) if isinstance(cell, float) else str(cell)


def _check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: a workbook may unpack to {MAX_UNPACKED_BYTES // 10**6} MB")
    # One stray value far from the table would make the library fill all the cells between.
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            xml = archive.read(name)
            columns = set(re.findall(rb'<c r="([A-Z]{1,3})\d+"[^>]*(?<!/)>', xml))
            if columns:
                last_cell = xml.rfind(b'<c r="', 0, max(xml.rfind(b"</v>"), xml.rfind(b"</is>")))
                row = re.compile(rb"\d+").search(xml, max(last_cell, 0))
                check_size(
                    path, int(row[0]) - 1 if row else 0, max(map(_parse_column_letters, columns))
                )


def _parse_column_letters(letters: bytes) -> int:
    return sum((code - ord("@")) * 26**power for power, code in enumerate(reversed(letters)))
