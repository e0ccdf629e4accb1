"""A table's columns as text, numbers, quantities and dates, with errors that name the cell."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import date, datetime
from functools import cached_property
from itertools import compress

import numpy as np

from garden_core.arrays import FloatArray, IntArray
from garden_core.errors import InputError
from garden_core.tables import headers
from garden_core.tables.dates import DateOrder, detect_date_order, infer_daily_order, parse_time
from garden_core.tables.headers import Names
from garden_core.tables.numbers import (
    MISSING,
    detect_decimal_separators,
    normalize_unicode,
    parse_number,
)
from garden_core.tables.sources import StoredNumber
from garden_core.tables.writer import FORMULA_STARTS

type Column = Names | int

_WITH_UNIT = re.compile(r"(.*\d) ?([a-zA-Z%][a-zA-Z3/]*)")
_SAMPLE_ROWS = 200


class Table:
    """A table whose columns are parsed on request.

    A column is given by a name, by several alternative names, or by its index. With
    `optional=True` an empty cell is "", NaN or None; otherwise it raises `InputError`. The table
    records which columns were read, so that a reader can report or refuse the others.
    """

    def __init__(
        self,
        source: str,
        names: Sequence[str],
        cells: Sequence[Sequence[str]],
        row_numbers: Sequence[int],
        delimiter: str,
        rows_above: Sequence[Sequence[str]],
        sheet: str | None,
    ) -> None:
        self.source = source
        self.sheet = sheet
        self._delimiter = delimiter
        self.names = [self._normalize_text(name) for name in names]
        self.row_numbers = row_numbers
        self.rows_above = rows_above
        self._cells = cells
        self._name_variants = [headers.get_name_variants(name) for name in self.names]
        self._used_indices: set[int] = set()

    def __len__(self) -> int:
        return len(self.row_numbers)

    def select_rows(self, is_selected: Iterable[bool]) -> Table:
        """Only these rows. They keep their numbers."""
        mask = list(is_selected)
        cells = [list(compress(column, mask)) for column in self._cells]
        rows = list(compress(self.row_numbers, mask))
        selection = Table(
            self.source, self.names, cells, rows, self._delimiter, self.rows_above, self.sheet
        )
        selection._used_indices = self._used_indices
        return selection

    def get_used_columns(self) -> list[str]:
        """Return the names of the columns read so far, here or through `select_rows`."""
        return [self._get_column_label(index) for index in sorted(self._used_indices)]

    def get_unused_columns(self) -> list[str]:
        """Return the names of the columns that have a value and were not read."""
        return [
            self._get_column_label(index)
            for index, cells in enumerate(self._cells)
            if index not in self._used_indices
            and any(cell.strip().lower() not in MISSING for cell in cells)
        ]

    def merge_used_columns(self, other: Table) -> None:
        """Count as used the columns read from `other`, which is the same file opened again."""
        self._used_indices |= other._used_indices

    def describe_columns(self) -> str:
        """Return one line that names the used and the unused columns."""
        used, unused = map(
            _format_column_names, (self.get_used_columns(), self.get_unused_columns())
        )
        return (
            f"{self.source}: used the columns {used}"
            + (f"; did not use {unused}" if unused else "")
            + "."
        )

    def check_unused_columns(self, pattern: str, quantity: str, remedy: str) -> None:
        """Refuse the table if a column that was not read may hold `quantity`.

        Args:
            pattern: A regular expression, searched in each normalised name, such as `rain_mm`.
            quantity: What such a column may hold, such as "the rain".
            remedy: The end of the message: how to have the column read or ignored.

        Raises:
            InputError: The name of an unused column matches `pattern`.
        """
        for name in self.get_unused_columns():
            if re.search(pattern, headers.normalize_column_name(name)):
                raise InputError(
                    f"{self.source}: column '{name}' may hold {quantity} but was not used; {remedy}"
                )

    def has_column(self, names: Names) -> bool:
        return bool(headers.find_matching_columns(self._name_variants, names))

    def get_column_index(self, column: Column, *, unique: bool = True) -> int:
        """The index of a required column."""
        if isinstance(column, int):
            return column
        matches = headers.find_matching_columns(self._name_variants, column)
        requested = " or ".join(f"'{candidate}'" for candidate in headers.get_alternatives(column))
        if not matches:
            present = _format_column_names([name for name in self.names if name])
            raise InputError(f"{self.source}: no column {requested}; the columns are {present}")
        if unique and len(matches) > 1:
            candidates = " and ".join(f"{index + 1} ('{self.names[index]}')" for index in matches)
            raise InputError(
                f"{self.source}: columns {candidates} could each be {requested}; rename one"
            )
        return matches[0]

    def get_column_name(self, column: Column) -> str:
        return self.names[self.get_column_index(column)]

    def get_column_unit(self, column: Column) -> str | None:
        return headers.split_unit(self.get_column_name(column))[1]

    def make_cell_error(self, index: int, column: Column | None, cause: str) -> InputError:
        """An error to raise about a row (counted from 0) or one of its cells."""
        location = "" if column is None else f", column '{self.get_column_name(column)}'"
        return InputError(f"{self.source}, row {self.row_numbers[index]}{location}: {cause}")

    def check(self, valid: Iterable[bool], column: Column, cause: str) -> None:
        """Raise `InputError` for the first invalid cell.

        Args:
            valid: One value for each row.
            column: The column that the error names.
            cause: The end of the message, such as "is below 0".
        """
        for index in np.flatnonzero(~np.fromiter(valid, bool))[:1]:
            cell = self._get_stripped_cells(column)[index]
            raise self.make_cell_error(
                index, column, f"{cell[:60]!r} {cause}" if cell else "is empty"
            )

    def check_unique(self, keys: Iterable[Hashable], description: str) -> None:
        first_seen: dict[Hashable, int] = {}
        for index, key in enumerate(keys):
            if (first := first_seen.setdefault(key, index)) != index:
                raise self.make_cell_error(
                    index, None, f"the same {description} as row {self.row_numbers[first]}"
                )

    def texts(self, column: Column, *, optional: bool = False) -> list[str]:
        """Return a column's cells as stripped text.

        Raises:
            InputError: The column is missing, or a cell is empty and not `optional`.
        """
        texts = self._parse_cells(column, self._normalize_text)
        if not optional:
            self.check(map(bool, texts), column, "is empty")
        return texts

    def get_floats(self, column: Column, *, optional: bool = False) -> FloatArray:
        unit = self.get_column_unit(column)
        return self._parse_scaled(column, {unit: 1} if unit else {}, 1, optional)

    def get_integers(self, column: Column) -> IntArray:
        values = self.get_floats(column)
        self.check((values == values.round()) & (abs(values) < 2**53), column, "is not whole")
        return values.astype(np.int64)

    def quantities(
        self,
        column: Column,
        units: Mapping[str, float],
        default_unit: str | None = None,
        *,
        optional: bool = False,
    ) -> FloatArray:
        """Return a column's numbers, converted to one unit.

        Args:
            column: The column.
            units: The factor from each accepted unit to the result's, such as `LENGTH_M`.
            default_unit: The unit of a number when neither its cell nor the header has one.
            optional: Whether an empty cell is NaN instead of an error.

        Raises:
            InputError: The column is missing, or a cell has no number or no known unit.
        """
        unit = self.get_column_unit(column) or default_unit
        if unit is not None and unit not in units:
            cause = f"the unit '{unit}' is not one of {_format_unit_names(units)}"
            raise InputError(f"{self.source}, column '{self.get_column_name(column)}': {cause}")
        return self._parse_scaled(column, units, units[unit] if unit else None, optional)

    def get_datetimes(
        self,
        column: Column,
        order: DateOrder | None = None,
        *,
        optional: bool = False,
        is_daily: bool = False,
    ) -> list[datetime | None]:
        """Return a column's times as written: with a zone only where the cell has one.

        Args:
            column: The column.
            order: The order of day and month in a date such as 03/04/2030.
            optional: Whether an empty cell is None instead of an error.
            is_daily: Whether the table has rows for every day. An ambiguous order is then
                resolved if only one gives consecutive days.

        Raises:
            InputError: The column is missing, or a cell is not an unambiguous date.
        """
        cells = [
            normalize_unicode(cell)
            for cell in self._get_stripped_cells(column)
            if cell.lower() not in MISSING
        ]
        order = (
            order or detect_date_order(cells) or (infer_daily_order(cells) if is_daily else None)
        )
        values = self._parse_cells(
            column,
            lambda cell: (
                None if cell.lower() in MISSING else parse_time(normalize_unicode(cell), order)
            ),
        )
        if not optional:
            self.check((time is not None for time in values), column, "is not a date")
        return values

    def get_dates(
        self, column: Column, order: DateOrder | None = None, *, is_daily: bool = False
    ) -> list[date]:
        return [
            time.date() for time in self.get_datetimes(column, order, is_daily=is_daily) if time
        ]

    def peek_cell(self, column: Column) -> str:
        """Return a column's first value, or "" if it has none, without marking it as used."""
        cells = map(str.strip, self._cells[self.get_column_index(column)])
        return next((cell for cell in cells if cell.lower() not in MISSING), "")

    def _get_column_label(self, index: int) -> str:
        return self.names[index] or f"column {index + 1}"

    def _read_cells(self, column: Column) -> Sequence[str]:
        self._used_indices.add(index := self.get_column_index(column))
        if headers.normalize_column_name(self.names[index]) == "day" and self.has_column("month"):
            for part in "year", "month":  # the reader has joined them into `day`
                self._used_indices.update(headers.find_matching_columns(self._name_variants, part))
        return self._cells[index]

    def _normalize_text(self, cell: str) -> str:
        """Normalized text, without the apostrophe that escapes a formula in CSV."""
        if self._delimiter and cell.startswith("'") and cell.lstrip("'").startswith(FORMULA_STARTS):
            cell = cell[1:]
        return unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\0", "")

    def _get_stripped_cells(self, column: Column) -> list[str]:
        return list(map(str.strip, self._read_cells(column)))

    def _parse_cells[Value](self, column: Column, parse: Callable[[str], Value]) -> list[Value]:
        cells = self._get_stripped_cells(column)
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parse(cell)
            except ValueError as error:
                raise self.make_cell_error(
                    cells.index(cell), column, f"{cell[:60]!r} {error}"
                ) from None
        return [values[cell] for cell in cells]

    @cached_property
    def _likely_separators(self) -> set[str]:
        """Comma-separated files use a point; other files are inferred from a sample of cells."""
        if self._delimiter == ",":
            return {"."}
        sample = (cell for column in self._cells for cell in column[:_SAMPLE_ROWS])
        seen = detect_decimal_separators(
            cell.strip() for cell in sample if not isinstance(cell, StoredNumber)
        )
        return seen or ({".", ","} if self._delimiter == ";" else {"."})

    def _parse_plain_numbers(self, column: Column) -> FloatArray | None:
        """The fast path, for a column with only numbers and one likely decimal separator."""
        cells = self._read_cells(column)
        joined = "".join(cells)
        separators = {separator for separator in ".," if separator in joined}
        if len(separators) < 2 and separators <= self._likely_separators and "_" not in joined:
            with contextlib.suppress(ValueError):
                values = np.array([float(cell.replace(",", ".") or "nan") for cell in cells])
                return None if np.isinf(values).any() else values
        return None

    def _parse_scaled(
        self, column: Column, units: Mapping[str, float], scale: float | None, optional: bool
    ) -> FloatArray:
        def split_cell_unit(cell: str) -> tuple[str, float | None]:
            match = _WITH_UNIT.fullmatch(normalize_unicode(cell))
            if match and (unit := headers.normalize_column_name(match[2])) in units:
                return match[1], units[unit]
            return cell, scale

        def parse_cell(cell: str) -> float:
            text, size = split_cell_unit(cell)
            value = (
                float(cell)
                if cell in stored
                else parse_number(text, certain_separators, self._likely_separators)
            )
            if size is None and not np.isnan(value):
                example = f"{self.get_column_name(column)} ({next(iter(units))})"
                cause = (
                    f"add one of {_format_unit_names(units)} to the column's name, like '{example}'"
                )
                raise ValueError(f"has no unit; {cause}")
            return value * (size or 1)

        if scale and (values := self._parse_plain_numbers(column)) is not None:
            values *= scale
        else:
            cells = self._read_cells(column)
            stored = {cell for cell in cells if isinstance(cell, StoredNumber)}
            certain_separators = detect_decimal_separators(
                split_cell_unit(cell.strip())[0] for cell in set(cells) - stored
            )
            values = np.array(self._parse_cells(column, parse_cell), float)
        if not optional:
            self.check(~np.isnan(values), column, "is not a number")
        return values


def _format_column_names(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:30]) + (", ..." if names[30:] else "")


def _format_unit_names(units: Mapping[str, float]) -> str:
    first_of_each_size = {size: name for name, size in reversed(list(units.items()))}
    return ", ".join(reversed(first_of_each_size.values()))
