"""Light competition. Canopy layers are bit masks, so one word operation handles 32 cells."""

from typing import Any

import numpy as np

from garden_sim_ros.model.kernels.discs import clip_range, compute_half_chords, set_reach
from garden_sim_ros.model.kernels.jit import jit_inline
from garden_sim_ros.model.kernels.simd import (
    count_bits,
    load_block,
    make_high_bit_mask,
    make_iota,
    reduce_add,
    store_vector,
)
from garden_sim_ros.model.state import BLOCK, STRIP, ScratchBuffers


@jit_inline
def _get_block_index(member: Any, strip: int, y: int) -> int:
    """Return the index of the top layer's block at row `y`. The other two layers follow it."""
    return 3 * (strip * ((member.length + BLOCK - 1) & -BLOCK) + y)


@jit_inline
def _compute_chord_mask(member: Any, strip: int, x: int, half_chord: Any) -> Any:
    """Return a mask per row of the strip's columns within `half_chord` of `x` and in the bed."""
    centre = x - strip * STRIP
    start = max(half_chord * -1 + centre, 0)
    stop = max(min(half_chord + (centre + 1), member.width - strip * STRIP), start)
    return make_high_bit_mask(start) ^ make_high_bit_mask(stop)


@jit_inline
def _sort_tallest_first(plants: np.ndarray, order: np.ndarray, count: int) -> None:
    # Insertion sort, because the previous day's order is almost sorted.
    for filled in range(1, count):
        index, slot = order[filled], filled
        height = plants[index].height
        while slot > 0:
            above = order[slot - 1]
            if plants[above].height > height or (plants[above].height == height and above < index):
                break
            order[slot] = above
            slot -= 1
        order[slot] = index


@jit_inline
def allocate_light(
    member: Any, plants: np.ndarray, order: np.ndarray, scratch: ScratchBuffers
) -> None:
    """Set each plant's area, visible area and light. The top three layers get 1, ½ and ¼."""
    _sort_tallest_first(plants, order, member.plant_count)
    layers = scratch.layers
    layers[: _get_block_index(member, member.stride // STRIP, 0)] = 0
    for rank in range(member.plant_count):
        plant = plants[order[rank]]
        set_reach(plant)
        x0, x1 = clip_range(plant.x, plant.extent, member.width)
        y0, y1 = clip_range(plant.y, plant.extent, member.length)
        cells = under_one = under_more = make_iota(0) * 0
        for y in range(y0 & -BLOCK, y1, BLOCK):
            half_chord = compute_half_chords(plant.reach, plant.y, y, member.length)
            for strip in range(x0 // STRIP, (x1 - 1) // STRIP + 1):
                bits = _compute_chord_mask(member, strip, plant.x, half_chord)
                block_index = _get_block_index(member, strip, y)
                first_layer, second_layer = (
                    load_block(layers, block_index),
                    load_block(layers, block_index + BLOCK),
                )
                third_layer = load_block(layers, block_index + 2 * BLOCK)
                cells += count_bits(bits)
                under_one += count_bits(bits & first_layer)
                under_more += count_bits(bits & second_layer) + count_bits(bits & third_layer)
                store_vector(layers, block_index, first_layer | bits)
                store_vector(layers, block_index + BLOCK, second_layer | (first_layer & bits))
                store_vector(layers, block_index + 2 * BLOCK, third_layer | (second_layer & bits))
        plant.area = reduce_add(cells)
        plant.visible = plant.area - reduce_add(under_one)
        plant.light = (plant.area + plant.visible) / 2 - reduce_add(under_more) / 4


@jit_inline
def get_leaf_bits(member: Any, scratch: ScratchBuffers, strip: int, y: int) -> int:
    """Return a bit for each cell of a strip's row that the last `allocate_light` found covered."""
    return scratch.layers[_get_block_index(member, strip, y & -BLOCK) + y % BLOCK]


@jit_inline
def measure_cover(member: Any, plants: np.ndarray, cover: np.ndarray) -> None:
    """Write each species' visible fraction of the bed to `cover`, with bare soil last."""
    cells = member.width * member.length
    cover[:] = 0
    cover[-1] = cells
    for index in range(member.plant_count):
        cover[plants[index].species] += plants[index].visible
        cover[-1] -= plants[index].visible
    for index in range(len(cover)):
        cover[index] /= cells


@jit_inline
def measure_cover_at_stems(
    member: Any,
    plants: np.ndarray,
    order: np.ndarray,
    scratch: ScratchBuffers,
    species: int,
    half_side: int,
    fractions: np.ndarray,
) -> None:
    """Write to `fractions` the part of a square around each stem where `species` is on top."""
    on_top = scratch.layers
    species_reached = False
    on_top[: _get_block_index(member, member.stride // STRIP, 0)] = 0
    for rank in range(member.plant_count - 1, -1, -1):
        plant = plants[order[rank]]
        species_reached |= plant.species == species
        if species_reached and plant.visible:
            fill_bits = -1 if plant.species == species else 0
            x0, x1 = clip_range(plant.x, plant.extent, member.width)
            y0, y1 = clip_range(plant.y, plant.extent, member.length)
            for y in range(y0 & -BLOCK, y1, BLOCK):
                half_chord = compute_half_chords(plant.reach, plant.y, y, member.length)
                for strip in range(x0 // STRIP, (x1 - 1) // STRIP + 1):
                    bits = _compute_chord_mask(member, strip, plant.x, half_chord)
                    below = load_block(on_top, _get_block_index(member, strip, y))
                    store_vector(
                        on_top,
                        _get_block_index(member, strip, y),
                        below ^ ((below ^ fill_bits) & bits),
                    )
    for index in range(member.plant_count):
        plant = plants[index]
        x0, x1 = clip_range(plant.x, half_side, member.width)
        y0, y1 = clip_range(plant.y, half_side, member.length)
        visible_count = make_iota(0) * 0
        for y in range(y0 & -BLOCK, y1, BLOCK):
            half_chord = (make_iota(y) < y0) | (make_iota(y) >= y1) | half_side
            for strip in range(x0 // STRIP, (x1 - 1) // STRIP + 1):
                bits = _compute_chord_mask(member, strip, plant.x, half_chord)
                visible_count += count_bits(
                    bits & load_block(on_top, _get_block_index(member, strip, y))
                )
        fractions[index] = reduce_add(visible_count) / ((x1 - x0) * (y1 - y0))
