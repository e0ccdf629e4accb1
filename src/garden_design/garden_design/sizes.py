"""Parses a bed's size from `--size` or from a FarmBot model name."""

import re

from garden_core.bed.species import normalize_name
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.tables import LENGTH_M

Size = tuple[float, float]

# The FarmBot web app's default map sizes.
FARMBOT_SIZES_M: dict[str, Size] = {
    "genesis": (2.9, 1.23),
    "genesis_xl": (5.9, 2.73),
    "express": (2.9, 0.93),
    "express_xl": (5.9, 2.13),
}
_SIDE_PATTERN = r"\s*(\d*[.,]?\d+)\s*([a-wyz]*)\s*"


def resolve_bed_size(size: str | None, farmbot: str | None) -> Size | None:
    if size and farmbot:
        raise InputError("give --size or --farmbot, not both")
    if farmbot:
        if normalize_name(farmbot) not in FARMBOT_SIZES_M:
            raise InputError(
                f"--farmbot: {format_unknown_name_error('model', farmbot, FARMBOT_SIZES_M)}"
            )
        return FARMBOT_SIZES_M[normalize_name(farmbot)]
    if not size:
        return None
    match = re.fullmatch(f"{_SIDE_PATTERN}[x×*]{_SIDE_PATTERN}", size.lower())
    if not match or not {match[2], match[4]} <= {"", *LENGTH_M}:
        raise InputError(f"--size {size}: write it like 2.4x1.2 (metres), 240x120cm or 8x4ft")

    def to_metres(number: str, unit: str) -> float:
        return round(float(number.replace(",", ".")) * LENGTH_M[unit or "m"], 3)

    return to_metres(match[1], match[2] or match[4]), to_metres(match[3], match[4] or match[2])
