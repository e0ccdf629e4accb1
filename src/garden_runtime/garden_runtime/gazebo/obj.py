"""Meshes as Wavefront OBJ text."""

from garden_core.arrays import FloatArray, IntArray


def format_obj(
    vertices: FloatArray, texture: FloatArray, normals: FloatArray, quads: IntArray
) -> str:
    """The first three have a row for each vertex; `quads` has rows of four vertex numbers."""
    lines = [
        f"{key} {' '.join(f'{value:.4f}' for value in row)}"
        for key, array in (("v", vertices), ("vt", texture), ("vn", normals))
        for row in array.reshape(-1, array.shape[-1]).tolist()
    ]
    for quad in (quads.reshape(-1, 4) + 1).tolist():
        lines.append(f"f {' '.join(f'{index}/{index}/{index}' for index in quad)}")
    return "\n".join(lines)
