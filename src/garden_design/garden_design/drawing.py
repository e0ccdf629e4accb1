"""Draws a bed from above, to scale, with each plant's number."""

import io
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.files import write_atomically
from garden_design.colors import SPECIES_COLORS, get_species_color
from garden_design.label_layout import compute_label_offsets
from garden_design.timing import get_days_in_ground, get_sow_days

SIGNATURE = "Polygarden bed picture"
WIDTH_IN = 7.5
MAX_NUMBERED_PLANTS = 300
MAX_LEGEND_ENTRIES = 40
# With more plants, markers and numbers are drawn smaller.
MAX_LARGE_MARKERS = 80
POINTS_PER_INCH = 72
DIGIT_WIDTH_EM = 0.7
MARKERS = "osD^v"
_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "bed", "font.size": 9}


def save_bed_image(bed: Bed, path: Path) -> None:
    """Write the drawing to `path`. An existing file is replaced only if it has `SIGNATURE`."""
    image_format = path.suffix.lower().removeprefix(".")
    if image_format not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a picture's name must end in .png, .svg or .pdf")
    if path.exists() and SIGNATURE.encode() not in path.read_bytes():
        raise InputError(f"{path}: exists and is not a picture of a bed; choose another --picture")
    write_atomically(path, draw_bed(bed, image_format, Creator=SIGNATURE))


def draw_bed(bed: Bed, image_format: str, day: int | None = None, **metadata: str | None) -> bytes:
    """Render all plants or, if `day` is set, that day's sowings and the existing stems."""
    start = get_sow_days(bed)
    plant_indices = np.flatnonzero(start == day) if day is not None else np.arange(len(start))
    width, length = bed.size_m
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(WIDTH_IN, WIDTH_IN * min(length / width, 1)))
        axes = figure.add_subplot(xlim=(0, width), ylim=(0, length), aspect="equal")
        axes.set(xlabel="x (m)", ylabel="y (m)", axisbelow=True)
        axes.minorticks_on()
        axes.grid(which="both", color="#e4e0d8", linewidth=0.5)
        legend_handles = _draw_plants(axes, bed, plant_indices)
        if (
            day is not None
            and (existing := (start < day) & (day < start + get_days_in_ground(bed))).any()
        ):
            legend_handles += axes.plot(
                *bed.positions_m[existing].T, "+", color="#555", label="already growing"
            )
        if bed.probes:
            legend_handles += axes.plot(*bed.probe_positions_m.T, "kx", label="probe")
        axes.legend(
            handles=legend_handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, frameon=False
        )
        figure.savefig(
            content, format=image_format, dpi=150, bbox_inches="tight", metadata=metadata
        )
    return content.getvalue()


def _draw_plants(axes: Axes, bed: Bed, plant_indices: np.ndarray) -> list[Line2D]:
    positions, species = bed.positions_m[plant_indices], bed.species_index[plant_indices]
    sizes = 2 * bed.get_trait_array("max_radius_m")[plant_indices]
    colors = list(map(get_species_color, species))
    placement = {"units": "xy", "offsets": positions, "offset_transform": axes.transData}
    axes.add_collection(
        EllipseCollection(sizes, sizes, 0 * sizes, color=colors, alpha=0.18, **placement), False
    )
    legend_handles: list[Line2D] = []
    for species_index in np.unique(species):
        legend_handles += axes.plot(
            *positions[species == species_index].T,
            MARKERS[species_index // len(SPECIES_COLORS) % len(MARKERS)],
            color=get_species_color(species_index),
            markeredgecolor="#333",
            markersize=7 if len(plant_indices) <= MAX_LARGE_MARKERS else 4,
            label=bed.species_names[species_index].replace("_", " ")[:30],
        )
    if 0 < len(plant_indices) <= MAX_NUMBERED_PLANTS:
        _draw_plant_numbers(axes, bed, plant_indices)
    return legend_handles[:MAX_LEGEND_ENTRIES]


def _draw_plant_numbers(axes: Axes, bed: Bed, plants: np.ndarray) -> None:
    size = 9 if len(plants) <= MAX_LARGE_MARKERS else 5
    positions_m = bed.positions_m[plants]
    axes.apply_aspect()
    anchors_pt = axes.transData.transform(positions_m) * POINTS_PER_INCH / axes.figure.dpi
    label_size_pt = size * np.array([DIGIT_WIDTH_EM * len(str(plants.max() + 1)), 1])
    offsets_pt, is_displaced = compute_label_offsets(anchors_pt, label_size_pt, size / 2)
    leader_style = {"arrowstyle": "-", "linewidth": 0.4, "shrinkA": 0, "shrinkB": 0}
    for row, index in enumerate(plants):
        axes.annotate(
            str(index + 1),
            tuple(positions_m[row]),
            tuple(offsets_pt[row]),
            textcoords="offset points",
            size=size,
            horizontalalignment="center",
            verticalalignment="center",
            bbox={"pad": 0, "alpha": 0},
            arrowprops=leader_style if is_displaced[row] else None,
        )
