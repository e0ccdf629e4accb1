"""A bed's Gazebo world, which displays the simulated plants and captures camera images."""

import base64
import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from garden_core.arrays import FloatArray, UInt8Array
from garden_core.bed import Bed
from garden_core.records import Stage
from garden_runtime.gazebo.client import GazeboClient, to_seconds
from garden_runtime.gazebo.templates import fill_template
from garden_sim_ros.gazebo.camera import compute_pixels_per_m
from garden_sim_ros.gazebo.meshes import (
    build_rosette,
    format_rectangle_obj,
    format_rosette_obj,
    generate_leaf_texture,
)
from garden_sim_ros.render.foliage import get_species_foliage
from garden_sim_ros.render.ground import paint_soil
from garden_sim_ros.render.renderer import PLANT_STREAM, SOIL_STREAM

TEMPLATE_DIRECTORY = Path(__file__).parent
CAMERA_TOPIC, CLOCK_TOPIC = "/camera", "/world/bed/clock"
SUBSCRIPTIONS = {CAMERA_TOPIC: "Image", CLOCK_TOPIC: "Clock"}
STEP_S = 0.02
# A plant gets a mesh with more leaves each time its radius grows by this factor.
REMESH_GROWTH = 1.5
# Each species reuses this many shapes, because Gazebo never evicts a mesh from its cache.
SHAPE_COUNT = 4


class BedScene:
    """Starts Gazebo with a world written to `directory`. `bed` is from `with_gazebo_camera`."""

    def __init__(
        self, bed: Bed, seed: int, directory: Path, gantry_urdf: str, gui: bool = False
    ) -> None:
        self.bed = bed
        self._seed = seed
        self._directory = directory
        self._model_name = ""
        directory.mkdir(exist_ok=True)
        self._meshes = tempfile.TemporaryDirectory(prefix="polygarden-plants-")
        (directory / "gantry.urdf").write_text(gantry_urdf)
        self.gazebo = GazeboClient(self._write_world(), SUBSCRIPTIONS, gui)
        self.gazebo.call_service("control", "WorldControl", pause=False)

    def move_gantry(self, positions_m: Mapping[str, float]) -> None:
        for joint, position in positions_m.items():
            self.gazebo.publish_message(f"/{joint}", "Double", data=position)

    def capture_image(
        self, day: int, radius_m: FloatArray, height_m: FloatArray, stage: UInt8Array
    ) -> UInt8Array:
        # Gazebo cannot rescale a model, so the plant model is replaced every day.
        plants = [
            self._build_plant_visual(index, radius_m[index], height_m[index], stage[index])
            for index in np.flatnonzero(radius_m > 0).tolist()
        ]
        previous = self._model_name
        self._model_name = f"plants_of_day_{day}"
        model = fill_template(
            TEMPLATE_DIRECTORY / "plants.sdf", name=self._model_name, plants=plants
        )
        self.gazebo.call_service("create/blocking", "EntityFactory", sdf=model)
        if previous:
            self.gazebo.call_service("remove/blocking", "Entity", name=previous, type="MODEL")
        changed_s = to_seconds(self.gazebo.wait_for_message(CLOCK_TOPIC)["sim"]) + 2 * STEP_S
        self.gazebo.wait_for_message(
            CLOCK_TOPIC, lambda clock: to_seconds(clock["sim"]) > changed_s
        )
        self._trigger_camera()
        frame = self.gazebo.wait_for_message(
            CAMERA_TOPIC,
            lambda image: to_seconds(image["header"]["stamp"]) > changed_s,
            self._trigger_camera,
            10,
        )
        pixels = np.frombuffer(base64.b64decode(frame["data"]), np.uint8)
        return pixels.reshape(frame["height"], frame["width"], 3)

    def close(self) -> None:
        self.gazebo.close()
        self._meshes.cleanup()

    def _trigger_camera(self) -> None:
        self.gazebo.publish_message(f"{CAMERA_TOPIC}/trigger", "Boolean", data=True)

    def _write_world(self) -> Path:
        camera = self.bed.camera
        width, length = self.bed.size_m
        assert camera and camera.image_size_px and camera.position_m
        scale = compute_pixels_per_m(self.bed)
        columns, rows = camera.image_size_px
        shape = (round(length * scale), round(width * scale))
        soil = paint_soil(shape, scale, np.random.default_rng([self._seed, SOIL_STREAM]))
        Image.fromarray((255 * soil).astype(np.uint8)).save(self._directory / "soil.png")
        (self._directory / "soil.obj").write_text(format_rectangle_obj(width, length))
        world = fill_template(
            TEMPLATE_DIRECTORY / "bed.sdf",
            directory=self._directory,
            width=width,
            length=length,
            step_s=STEP_S,
            camera_topic=CAMERA_TOPIC,
            camera_height_m=camera.position_m[2],
            field_of_view=2 * math.atan(columns / scale / 2 / camera.position_m[2]),
            columns=columns,
            rows=rows,
        )
        (path := self._directory / "bed.sdf").write_text(world)
        return path

    def _build_plant_visual(
        self, index: int, radius_m: float, height_m: float, stage: int
    ) -> dict[str, Any]:
        plant = self.bed.plants[index]
        species = self.bed.species_names.index(plant.species)
        shape = index % SHAPE_COUNT
        red = self.bed.get_species(plant.species).leaf_colour == "red"
        foliage = get_species_foliage(plant.species, red, self._seed)
        texture = Path(self._meshes.name, f"{species}.png")
        if not texture.exists():
            rng = np.random.default_rng([self._seed, PLANT_STREAM, species])
            Image.fromarray(generate_leaf_texture(foliage, rng)).save(texture)
        size = math.ceil(math.log(radius_m, REMESH_GROWTH))
        mesh = Path(self._meshes.name, f"{species}_{shape}_{size}.obj")
        if not mesh.exists():
            rng = np.random.default_rng([self._seed, PLANT_STREAM, species, shape])
            leaves = max(int(55 * foliage.leafiness * REMESH_GROWTH ** (0.6 * size)), 2)
            mesh.write_text(format_rosette_obj(build_rosette(foliage, leaves, rng)))
        return {
            "x_m": plant.x_m,
            "y_m": plant.y_m,
            "radius_m": radius_m,
            "height_m": max(height_m, 0.005),
            "wilting": stage == Stage.WILTING,
            "mesh": mesh,
            "texture": texture,
        }
