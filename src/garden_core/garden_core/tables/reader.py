"""Finds the table in a file: its separator or sheet, its header, and its rows."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from garden_core.errors import InputError
from garden_core.files import read_limited
from garden_core.tables import headers, sources
from garden_core.tables.dates import starts_with_date
from garden_core.tables.headers import Names
from garden_core.tables.numbers import is_number
from garden_core.tables.sources import Grid
from garden_core.tables.table import Table

HEADER_WITHIN_ROWS = 100
_SAMPLE_CHARACTERS = 100_000
_TOTALS = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)


class _Header(NamedTuple):
    """A candidate for the header row. The greatest is the best."""

    expected_names: int
    names: int
    negated_index: int


def read_table(
    path: str | Path,
    expect: Sequence[Names] = (),
    *,
    sheet: str | None = None,
    missing_values: Collection[str] = (),
) -> Table:
    """Read a CSV file or a workbook.

    Args:
        path: A delimited UTF-8 text file, or an .xlsx, .xlsm, .xls or .ods workbook.
        expect: The required columns, each a name or a tuple of alternative names. They also
            locate the header row and the sheet.
        sheet: The sheet to read, if several have the required columns.
        missing_values: Further codes that stand for an empty cell. "-999" also matches -999.0.

    Returns:
        A table with at least one row.

    Raises:
        InputError: The file is unreadable, over a size limit, ambiguous or lacks a column.
    """
    first, *others = read_tables(path, expect, sheet=sheet, missing_values=missing_values)
    if others and expect:
        raise InputError(
            f"{first.source}: sheet '{others[0].sheet}' has these columns too; "
            "hide those that are not meant, or name one if the command has an option for it"
        )
    return first


def read_tables(
    path: str | Path,
    expect: Sequence[Names] = (),
    *,
    sheet: str | None = None,
    missing_values: Collection[str] = (),
) -> list[Table]:
    """Every sheet that has the `expect` columns and a row; there must be one."""
    path = Path(path)
    content = read_limited(path, sources.MAX_BYTES, "a table")
    grids: Iterable[tuple[str | None, Grid]]
    if path.suffix.lower() in sources.WORKBOOKS:
        delimiter, grids = "", sources.read_sheets(path, content, sheet)
    else:
        delimiter, cells = _split_csv(path, content, expect)
        grids = [(None, cells)]
    tables, errors = [], [(_Header(-1, 0, 0), InputError(f"{path}: the file is empty"))]
    for name, grid in grids:
        header = _find_header(grid, expect)
        try:
            table = _build_table(path, name, delimiter, grid, header, missing_values)
            tables.append(_validate_table(table, expect))
        except InputError as error:
            errors.append((header, error))
    if not tables:
        raise max(errors, key=lambda candidate: candidate[0])[1]
    return tables


def _validate_table(table: Table, expect: Sequence[Names]) -> Table:
    for names in expect:
        table.get_column_index(names, unique=False)
    if not len(table):
        raise InputError(f"{table.source}: there are no rows below the column names")
    return table


def _split_csv(path: Path, content: bytes, expect: Sequence[Names]) -> tuple[str, Grid]:
    text = sources.decode_text(path, content)
    sample = text[:_SAMPLE_CHARACTERS]
    lines = max(text.count("\n"), text.count("\r"))

    def score_delimiter(delimiter: str) -> tuple[int, bool, int, int]:
        rows = sources.parse_csv_rows(sample, delimiter, HEADER_WITHIN_ROWS)
        header = _find_header(rows, expect)
        width = len(rows[-header.negated_index]) if rows else 0
        equal_width_count = sum(len(row) == width for row in rows)
        return header.expected_names, header.names > 1, equal_width_count, width

    try:
        scores = {
            candidate: score_delimiter(candidate)
            for candidate in sources.DELIMITERS
            if candidate in sample or candidate == ","
        }
        delimiter = max(scores, key=scores.__getitem__)
        # Cells often contain blanks, so blanks separate them only if that finds more columns.
        if scores[delimiter][0] < len(expect):
            scores[sources.WHITESPACE] = score_delimiter(sources.WHITESPACE)
            if scores[sources.WHITESPACE][0] == len(expect):
                delimiter = sources.WHITESPACE
        width = scores[delimiter][-1]
        sources.check_size(path, lines - 1, width, max((lines - 1) * width, text.count(delimiter)))
        grid = sources.parse_csv_rows(text + "\n\n", delimiter)
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV table; is a quote left open? ({error})") from None
    # An open quote swallows the rest of the file, including the empty line added above.
    if grid[-1]:
        raise InputError(f"{path}, row {len(grid)}: a quote is opened and never closed")
    return delimiter, grid


def _get_nonempty_cells(row: Sequence[str]) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


def _find_header(grid: Grid, expect: Sequence[Names]) -> _Header:
    def score_row(index: int, row: Sequence[str]) -> _Header:
        names = [
            cell for cell in _get_nonempty_cells(row[: sources.MAX_COLUMNS]) if not is_number(cell)
        ]
        name_variants = [headers.get_name_variants(name) for name in names] if expect else []
        match_count = sum(
            bool(headers.find_matching_columns(name_variants, alternatives))
            for alternatives in expect
        )
        return _Header(match_count, len(names), -index)

    rows = enumerate(grid[:HEADER_WITHIN_ROWS])
    return max((score_row(index, row) for index, row in rows), default=_Header(0, 0, 0))


def _is_units_row(row: Sequence[str]) -> bool:
    """Return whether each cell is a unit, or dashes for a column that has none."""
    return all(
        not cell.strip("-–—=")
        or headers.normalize_column_name(cell) in headers.UNITS
        or (cell[0] in "([" and cell[-1] in ")]")
        for cell in _get_nonempty_cells(row)
    )


def _is_data_row(row: Sequence[str]) -> bool:
    """Return whether `row` is neither blank nor a comment."""
    text = "".join(row).strip()
    return bool(text) and not (text == row[0].strip() and text.split()[0] == "#")


def _build_table(
    path: Path,
    sheet: str | None,
    delimiter: str,
    grid: Grid,
    header: _Header,
    missing_values: Collection[str],
) -> Table:
    source = str(path) if sheet is None else f"{path}, sheet '{sheet}'"
    if not header.names:
        reason = "has no row of column names" if any(map(_get_nonempty_cells, grid)) else "is empty"
        raise InputError(f"{source}: the file {reason}")
    header_index = -header.negated_index
    names = [cell.strip() for cell in grid[header_index]]
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])
    row_indices = [
        index for index in range(header_index + 1, len(grid)) if _is_data_row(grid[index])
    ]
    if row_indices and _is_units_row(grid[row_indices[0]]):
        for column, cell in enumerate(grid[row_indices.pop(0)][: len(names)]):
            if (unit := cell.strip("()[] -–—=")) and headers.split_unit(names[column])[1] is None:
                names[column] += f" ({unit})"
    if row_indices and _TOTALS.fullmatch(_get_nonempty_cells(grid[row_indices[-1]])[0]):
        row_indices.pop()
    width = len(names)
    for index in row_indices:
        if delimiter == sources.WHITESPACE and len(grid[index]) != width:
            raise InputError(
                f"{source}, row {index + 1}: {len(grid[index])} cells under {width} column names; "
                "where blanks separate the cells, write NA in an empty one and quote a blank"
            )
        if len(grid[index]) > width and _get_nonempty_cells(grid[index][width:]):
            raise InputError(
                f"{source}, row {index + 1}: {len(grid[index])} cells under {width} column names; "
                f"put quotes around a value that has a {delimiter!r} in it"
            )
    rows = (grid[index][:width] for index in row_indices)
    columns = [column[1:] for column in zip_longest(names, *rows, fillvalue="")]
    if missing_values:
        columns = [_clear_missing_values(column, missing_values) for column in columns]
    _join_split_dates(names, columns)
    _name_date_index(names, columns)
    above = [[cell.strip() for cell in row] for row in grid[:header_index]]
    return Table(
        source, names, columns, [index + 1 for index in row_indices], delimiter, above, sheet
    )


def _clear_missing_values(cells: tuple[str, ...], codes: Collection[str]) -> tuple[str, ...]:
    def normalize_code(text: str) -> str:
        return re.sub(r"(?<=\d)[.,]0+$", "", text.strip().lower())

    normalized_codes = set(map(normalize_code, codes))
    missing = {cell for cell in set(cells) if normalize_code(cell) in normalized_codes}
    return tuple("" if cell in missing else cell for cell in cells)


def _name_date_index(names: list[str], columns: Sequence[Sequence[str]]) -> None:
    """Name an unnamed first column of dates, which is how pandas writes its index."""
    is_name_free = "date" not in map(headers.normalize_column_name, names)
    if not names[0] and is_name_free and columns[0] and starts_with_date(columns[0][0]):
        names[0] = "date"


def _join_split_dates(names: Sequence[str], columns: list[tuple[str, ...]]) -> None:
    """Beside a month, `day` is not a count of days. It is given the whole date."""
    name_variants = list(map(headers.get_name_variants, names))
    year, month, day = (
        headers.find_matching_columns(name_variants, part) for part in ("year", "month", "day")
    )
    if month and day:
        parts = zip(
            *(columns[indices[0]] for indices in (year, month, day) if indices), strict=True
        )
        columns[day[0]] = tuple("-".join(map(str.strip, date)) for date in parts)
