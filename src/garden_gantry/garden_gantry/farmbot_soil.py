"""Derives the soil's height from a FarmBot account export, by the rules of FarmBot OS."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, FiniteFloat

# With fewer points, FarmBot OS uses `fbos_config.soil_height`.
MIN_SOIL_POINT_COUNT = 3
# Of several points in one cell of this size, the latest counts.
SOIL_CELL_MM = 10


class ExportPoint(BaseModel):
    """An entry of the export's `points`, in mm in machine coordinates."""

    x: FiniteFloat
    y: FiniteFloat
    z: FiniteFloat = 0
    tool_id: int | None = None
    pullout_direction: int | None = None
    gantry_mounted: bool | None = None
    meta: dict[str, Any] | None = None
    updated_at: str | None = None
    discarded_at: str | None = None


def build_soil_keys(points: Sequence[ExportPoint], soil_height_mm: float) -> dict[str, Any]:
    """Return `home_m` and `soil_points_m`, as far as known. Height 0 is the highest soil."""
    latest_points = {
        (round(point.x / SOIL_CELL_MM), round(point.y / SOIL_CELL_MM)): point
        for point in sorted(points, key=lambda point: point.updated_at or "")
        if str((point.meta or {}).get("at_soil_level")).lower() == "true" and not point.discarded_at
    }.values()
    depths_mm = [abs(point.z) for point in latest_points]
    has_surface = len(depths_mm) >= MIN_SOIL_POINT_COUNT
    # Too few points to interpolate still overrule a setting that lies below them.
    if not has_surface and soil_height_mm:
        depths_mm.append(abs(soil_height_mm))
    if not (top_mm := min(depths_mm, default=0)):
        return {}
    keys: dict[str, Any] = {"home_m": [0, 0, round(top_mm / 1000, 4)]}
    if has_surface:
        keys["soil_points_m"] = [
            [round(mm / 1000, 4) for mm in (abs(point.x), abs(point.y), top_mm - abs(point.z))]
            for point in latest_points
        ]
    return keys
