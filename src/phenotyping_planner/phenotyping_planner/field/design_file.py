"""Reads a trial's replicates, blocks, checks and relationships."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import coo_array

from garden_core.arrays import BoolArray, FloatArray, IntArray
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import Table, read_table
from garden_core.tables.numbers import MISSING
from phenotyping_planner.field.plots import TrialDesign, TrialField

REPLICATE_COLUMNS = ("rep", "replicate", "replication", "rep_number")
BLOCK_COLUMNS = ("block", "block_number", "iblock", "incomplete_block")
CHECK_COLUMNS = ("is_a_control", "is_check", "check", "checks", "entry_type")
NON_CHECK_TEXTS = {*MISSING, "0", "no", "n", "false", "f", "test", "entry", "new", "line"}
UNKNOWN_PARENT_TEXTS = {*MISSING, "0", "unknown"}
# The relationship matrix keeps this many principal components. The rest is treated as independent.
MAX_KINSHIP_RANK = 200
MAX_PARENTS = 3000
# Rounding may leave a kinship matrix this far from symmetric, as a fraction of its largest entry.
SYMMETRY_TOLERANCE = 0.01


@dataclass(frozen=True)
class DesignColumns:
    """Where a trial's design is. A column that is None is looked for under its default names."""

    replicate: str | None = None
    block: str | None = None
    check_column: str | None = None
    checks: Sequence[str] = ()  # genotype names
    parents: Sequence[str] = ()  # columns
    kinship: Path | None = None


def read_design(
    table: Table, field: TrialField, columns: DesignColumns, site_names: list[str] | None = None
) -> TrialDesign:
    """Read the design of `field` from its layout `table`. `site_names` is one more factor.

    Raises:
        InputError: A named column or check is missing, or the relationships are inconsistent.
    """
    factor_levels = _read_factor_levels(table, columns, site_names)
    if not len(field.genotype_names):
        if columns.checks or columns.check_column or columns.parents or columns.kinship:
            raise InputError("--checks, --check-column, --parents and --kinship need --genotype")
        return TrialDesign(factor_levels)
    if columns.kinship and columns.parents:
        raise InputError("give either --kinship or --parents")
    kinship_root = None
    if columns.kinship:
        kinship_root = _read_kinship_root(columns.kinship, field)
    elif columns.parents:
        kinship_root = _read_parentage_root(table, field, columns.parents)
    return TrialDesign(factor_levels, _read_check_flags(table, field, columns), kinship_root)


def _read_factor_levels(
    table: Table, columns: DesignColumns, site_names: list[str] | None
) -> IntArray | None:
    """Return the levels of the nested factors: sites, replicates within them, then blocks."""
    labels = [site_names] if site_names else []
    for name, default_names in (
        (columns.replicate, REPLICATE_COLUMNS),
        (columns.block, BLOCK_COLUMNS),
    ):
        if name or table.has_column(default_names):
            labels.append(table.texts(name or default_names, optional=True))
    factors = []
    levels = np.zeros(len(table), np.int64)
    for texts in labels:
        nested = levels * len(table) + np.unique(texts, return_inverse=True)[1]
        nested = np.unique(nested, return_inverse=True)[1]
        if levels.max() < nested.max() < len(table) - 1:
            factors.append(levels := nested)
    return np.array(factors) if factors else None


def _read_check_flags(table: Table, field: TrialField, columns: DesignColumns) -> BoolArray | None:
    names = field.genotype_names
    for name in columns.checks:
        if name not in names:
            raise InputError(f"--checks: {format_unknown_name_error('genotype', name, set(names))}")
    is_check = np.isin(names, columns.checks)
    if columns.check_column or (table.has_column(CHECK_COLUMNS) and not columns.checks):
        texts = table.texts(columns.check_column or CHECK_COLUMNS, optional=True)
        is_flagged = [text.lower() not in NON_CHECK_TEXTS for text in texts]
        is_check |= np.isin(names, field.genotypes[is_flagged])
    if is_check.all() and (columns.checks or columns.check_column):
        raise InputError(f"{table.source}: every genotype is marked as a check")
    return is_check if 0 < is_check.sum() < len(names) else None


def _read_parentage_root(table: Table, field: TrialField, columns: Sequence[str]) -> FloatArray:
    """Return the relationships through shared parents: 1/2 for full sibs and 1/4 for half sibs."""
    if len(columns) > 2:
        raise InputError(f"--parents takes one or two columns, not {len(columns)}")
    parents_by_genotype: dict[str, list[str]] = {}
    cells = zip(*(table.texts(column, optional=True) for column in columns), strict=True)
    for index, (genotype, texts) in enumerate(zip(field.genotypes.tolist(), cells, strict=True)):
        parents = sorted(text for text in texts if text.lower() not in UNKNOWN_PARENT_TEXTS)
        if genotype and parents and parents_by_genotype.setdefault(genotype, parents) != parents:
            cause = f"'{genotype}' has other parents in an earlier row"
            raise table.make_cell_error(index, columns[0], cause)
    parent_names = sorted({name for names in parents_by_genotype.values() for name in names})
    if not 0 < len(parent_names) <= MAX_PARENTS:
        raise InputError(
            f"{table.source}: {len(parent_names):,} parents; there must be 1 to {MAX_PARENTS:,}"
        )
    parent_index = {name: index for index, name in enumerate(parent_names)}
    # A parent that is itself in the trial carries its whole effect.
    entries = [
        (index, parent_index[parent])
        for index, genotype in enumerate(field.genotype_names.tolist())
        for parent in (
            [genotype] * 2 if genotype in parent_index else parents_by_genotype.get(genotype, [])
        )
    ]
    shape = len(field.genotype_names), len(parent_names)
    contributions = coo_array((np.full(len(entries), 0.5), np.transpose(entries)), shape).tocsr()
    return (
        contributions @ _find_principal_components((contributions.T @ contributions).toarray())[1]
    )


def _read_kinship_root(path: Path, field: TrialField) -> FloatArray:
    """Read a square table with genotype names in its header and first column.

    A genotype that the table lacks is unrelated to all others.
    """
    table = read_table(path)
    row_names = table.texts(0)
    table.check_unique(row_names, "genotype")
    header = table.names[1:]
    while len(header) > len(table) and not header[-1]:
        header.pop()
    # R rewrites names in a header, so columns are in row order unless they are the same names.
    is_named = set(row_names) <= set(header)
    if not is_named and len(header) != len(table):
        raise InputError(
            f"{path}: a kinship matrix needs a column of names and then one column per row; "
            f"it has {len(table):,} rows and {len(table.names):,} columns"
        )
    order = map(header.index, row_names) if is_named else range(len(table))
    matrix = np.array([table.get_floats(index + 1) for index in order])
    if abs(matrix - matrix.T).max() > SYMMETRY_TOLERANCE * abs(matrix).max():
        raise InputError(f"{path}: the kinship matrix is not symmetric")
    if matrix.diagonal().min() <= 0:
        raise InputError(f"{path}: the diagonal must be positive; is this a distance matrix?")
    _, in_field, in_file = np.intersect1d(field.genotype_names, row_names, return_indices=True)
    if len(in_field) < 2:
        raise InputError(f"{path}: fewer than two of the layout's genotypes are in it")
    matrix = matrix[np.ix_(in_file, in_file)]
    # Centring and scaling make the result independent of the matrix's convention.
    matrix -= matrix.mean(axis=0)
    matrix -= matrix.mean(axis=1, keepdims=True)
    variances, components = _find_principal_components(matrix / (matrix.diagonal().mean() or 1))
    root = np.zeros((len(field.genotype_names), len(variances)))
    root[in_field] = components * np.sqrt(variances.clip(0))
    return root


def _find_principal_components(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    return eigh(matrix, subset_by_index=[max(len(matrix) - MAX_KINSHIP_RANK, 0), len(matrix) - 1])
