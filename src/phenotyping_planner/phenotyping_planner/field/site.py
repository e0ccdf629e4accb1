"""Field properties that a layout file lacks: alleys, obstacles, the start and dimensions."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveFloat


class Site(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True):
    """Rows and columns are numbered as in the layout. Both headlands are always alleys.

    The aliases are the keys in `survey.json`.
    """

    # Rows between cross alleys; 0 for headlands only.
    alley_every: int = Field(default=5, alias="alley_every")
    # The rows that an alley follows. Overrides `alley_every`.
    alleys_after: tuple[int, ...] = Field(default=(), alias="alleys_after")
    # (col, row) pairs; a row of None blocks the whole lane.
    blocked: tuple[tuple[int, int | None], ...] = Field(default=(), alias="blocked")
    # None selects the first column.
    start_col: int | None = Field(default=None, alias="start_col")
    start_end: Literal["first", "last"] = Field(default="first", alias="start_end")
    plot_length_m: PositiveFloat = Field(default=3.0, alias="plot_length_m")
    lane_spacing_m: PositiveFloat = Field(default=1.5, alias="lane_spacing_m")
    alley_width_m: PositiveFloat = Field(default=2.0, alias="alley_width_m")
    # Seen from the first headland. Mirroring the frame would reverse the rover's steering.
    columns_run: Literal["right", "left"] = Field(default="right", alias="columns_run")
