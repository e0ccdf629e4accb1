"""The plots of a trial, with their positions, covariates and genotypes."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from garden_core.arrays import BoolArray, FloatArray, IntArray

StringArray = NDArray[np.str_]


@dataclass(frozen=True, eq=False)
class TrialDesign:
    """A trial's blocking factors, checks and relationships. Each is None if it has none."""

    # Factors × plots: the level index of each plot's replicate, and of its block.
    factor_levels: IntArray | None = None
    # True for each of `TrialField.genotype_names` that is a check.
    is_check: BoolArray | None = None
    # Genotypes × components. Its product with its transpose is the relationship matrix.
    kinship_root: FloatArray | None = None

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields that are set, under their storage keys."""
        arrays = {
            "factor_levels": self.factor_levels,
            "is_check": self.is_check,
            "kinship_root": self.kinship_root,
        }
        return {key: array for key, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, stored_arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*map(stored_arrays.get, ("factor_levels", "is_check", "kinship_root")))


@dataclass(frozen=True, eq=False)
class TrialField:
    """Arrays with one entry per plot, in layout-file order. That index identifies a plot.

    The rover drives along a lane (constant `col`) and crosses successive ranges (`row`).
    """

    ids: StringArray
    row: IntArray
    col: IntArray
    covariates: FloatArray  # plots × covariates; NaN where unknown
    covariate_names: StringArray
    genotypes: StringArray  # "" where unknown
    lon_lat: FloatArray  # plots × 2, in degrees; NaN where unknown
    id_name: str = "plot_id"
    design: TrialDesign = TrialDesign()

    @classmethod
    def from_positions(
        cls,
        row: IntArray,
        col: IntArray,
        *,
        ids: list[str] | None = None,
        covariates: Mapping[str, FloatArray] | None = None,
        genotypes: list[str] | None = None,
        lon_lat: FloatArray | None = None,
        id_name: str = "plot_id",
    ) -> Self:
        covariates = covariates or {}
        return cls(
            np.array(ids or [f"R{r}C{c}" for r, c in zip(row.tolist(), col.tolist(), strict=True)]),
            row,
            col,
            np.reshape(list(covariates.values()), (len(covariates), len(row))).T,
            np.array(list(covariates), str),
            np.array(genotypes or [""] * len(row)),
            np.full((len(row), 2), np.nan) if lon_lat is None else lon_lat,
            id_name,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return the fields under their storage keys."""
        return {
            "ids": self.ids,
            "row": self.row,
            "col": self.col,
            "covariates": self.covariates,
            "covariate_names": self.covariate_names,
            "genotypes": self.genotypes,
            "lon_lat": self.lon_lat,
            "id_name": np.asarray(self.id_name),
        } | self.design.to_arrays()

    @classmethod
    def from_arrays(cls, stored_arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            ids=stored_arrays["ids"],
            row=stored_arrays["row"],
            col=stored_arrays["col"],
            covariates=stored_arrays["covariates"],
            covariate_names=stored_arrays["covariate_names"],
            genotypes=stored_arrays["genotypes"],
            lon_lat=stored_arrays["lon_lat"],
            id_name=str(stored_arrays["id_name"]),
            design=TrialDesign.from_arrays(stored_arrays),
        )

    @cached_property
    def range_index(self) -> IntArray:
        return self.row - self.row.min()

    @cached_property
    def lane_index(self) -> IntArray:
        return self.col - self.col.min()

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The number of ranges and of lanes."""
        return int(self.range_index.max()) + 1, int(self.lane_index.max()) + 1

    @cached_property
    def genotype_names(self) -> StringArray:
        return np.unique(self.genotypes[self.genotypes != ""])

    @cached_property
    def genotype_index(self) -> IntArray:
        """Indices into `genotype_names`. Each unknown genotype gets a unique index past the end."""
        unknown = self.genotypes == ""
        index = np.searchsorted(self.genotype_names, self.genotypes)
        index[unknown] = len(self.genotype_names) + np.arange(unknown.sum())
        return index

    @cached_property
    def is_candidate(self) -> BoolArray:
        """True for each of `genotype_names` that is not a check."""
        is_check = self.design.is_check
        return np.ones(len(self.genotype_names), bool) if is_check is None else ~is_check

    def count_plots_by_genotype(self, plots: IntArray | slice = slice(None)) -> IntArray:
        """Return the number of `plots` of each of `genotype_names`."""
        count = len(self.genotype_names)
        return np.bincount(self.genotype_index[plots], minlength=count)[:count]

    def expand_to_plots(self, genotype_values: np.ndarray) -> FloatArray:
        """Return each plot's row of `genotype_values`, or 0 if its genotype is unknown."""
        padded = np.concatenate([genotype_values, np.zeros((1, *genotype_values.shape[1:]))])
        return padded[np.minimum(self.genotype_index, len(genotype_values))]

    @cached_property
    def standardized_covariates(self) -> FloatArray:
        """The non-constant covariates, standardized to mean 0 and SD 1. Missing values are 0."""
        masked = np.ma.masked_invalid(self.covariates)
        sd = masked.std(axis=0).filled(0)
        return ((masked - masked.mean(axis=0)) / sd).filled(0)[:, sd > 0]

    def to_grid(self, values: FloatArray, fill_value: float = np.nan) -> FloatArray:
        """Arrange per-plot `values` in a ranges × lanes array."""
        grid = np.full(self.shape, fill_value, float)
        grid[self.range_index, self.lane_index] = values
        return grid
