"""Estimates the garden's state from each day's photo, soil readings and treatments."""

from collections.abc import Sequence

import numpy as np

from garden_core.arrays import BoolArray, FloatArray, StateDict, UInt8Array
from garden_core.bed import Bed
from garden_core.bed.camera import Camera
from garden_core.blas import limit_blas_threads
from garden_core.errors import InputError
from garden_core.records import (
    Alert,
    GardenState,
    Level,
    PlantFlag,
    SoilReadings,
    Stage,
    Treatment,
    Weather,
)
from garden_perception.camera.geometry import apply_parallax
from garden_perception.camera.obstruction import estimate_soil_colour, find_gantry
from garden_perception.camera.quality import UnusableFrameError
from garden_perception.camera.rectifier import ImageRectifier, TopView
from garden_perception.segmentation.postprocessing import Segmentation
from garden_perception.segmentation.segmenter import Segmenter
from garden_perception.tracking.anomaly_detection import PlantAnomalyDetector
from garden_perception.tracking.grid import GridObservation, downsample_to_grid
from garden_perception.tracking.initialization import (
    compute_detected_fraction,
    is_older_than_expected,
)
from garden_perception.tracking.leaf_tracker import LeafTracker
from garden_perception.tracking.observation import CanopyObservation
from garden_perception.tracking.particle_filter import PlantParticleFilter
from garden_perception.tracking.soil import SoilFilter
from garden_perception.tracking.tracker import CanopyTracker
from garden_perception.tracking.weed_detection import find_weeds
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.initialization import get_grid_size
from garden_sim_ros.model.state import CELLS_PER_M

FORMAT_VERSION = 1
# The bias from a non-circular outline. It is the same every day, so photos do not average it out.
OUTLINE_SD_CM = 0.05
# The bias from occlusion: a constant term, and a fraction of the radius.
HIDDEN_SD_CM, HIDDEN_SD_FRACTION = 0.2, 0.01
# Anomalies are assessed only for plants with at least this visible fraction.
MIN_VISIBLE_FRACTION = 0.5
# On a real bed, a neighbour's leaves or an obstruction may cover only the remainder of this.
MIN_CLEAR_FRACTION = 0.75
# A photo without matched keypoints must contain this fraction of the expected canopy.
MIN_DETECTED_FRACTION = 0.4
_FLAG_MESSAGES = {
    PlantFlag.FAILED_GERMINATION: "has not come up; sow it again or remove it",
    PlantFlag.WILTING: "is shrinking without having been cut; it may be wilting",
}


class Estimator:
    """Tracks every plant's size, stage and soil moisture over a season.

    Args:
        bed: The bed. It may have more plants than when `state_dict` was saved.
        state_dict: The result of `state_dict()`, or None to start on day 0.
        real_bed: Expect real photos and irregular plants, assume larger model errors, and end a
            plant only on observation.
        segmenter: Replaces the segmenter that `bed` and `state_dict` define.

    Attributes:
        view: The rectified photo of the latest `update_state`, or None if it had no usable photo.
        segmentation: The segmentation of `view`.
        plant_labels: [y, x] in cm: the index of the plant in each cell of a real bed's `view`,
            or -1.
        alerts: The alerts that the latest `update_state` raised.

    Raises:
        InputError: `state_dict` has another format version, or a labelled photo is invalid.
    """

    def __init__(
        self,
        bed: Bed,
        state_dict: StateDict | None = None,
        *,
        real_bed: bool = False,
        segmenter: Segmenter | None = None,
    ) -> None:
        if state_dict is not None and state_dict.get("format_version") != FORMAT_VERSION:
            raise InputError("the estimator's stored state is from another release")
        self.bed = bed
        self._real_bed = real_bed
        self.view: TopView | None = None
        self.segmentation: Segmentation | None = None
        self.plant_labels: np.ndarray | None = None
        self.alerts: list[Alert] = []
        self._rectifier = ImageRectifier(bed, state_dict, can_move=real_bed)
        camera = bed.camera or Camera()
        self.segmenter = segmenter or Segmenter(
            state_dict,
            camera.labelled_photos,
            pretrained=real_bed,
            model_directory=camera.model_directory,
        )
        self._plants = PlantParticleFilter(bed.changed(weather=None), state_dict, real_bed)
        self._tracker = (LeafTracker if real_bed else CanopyTracker)(bed, self._plants, state_dict)
        self._soil = SoilFilter(bed, self._plants.soil, state_dict, real_bed)
        self._anomaly_detector = PlantAnomalyDetector(bed, state_dict)
        self._soil_colour = np.zeros(0) if state_dict is None else state_dict["soil_colour"]
        self._weeds = np.zeros((0, 3)) if state_dict is None else state_dict["weeds"]

    @property
    def day(self) -> int:
        return self._plants.day

    @property
    def top_view(self) -> UInt8Array | None:
        return None if self.view is None else self.view.rgb

    @property
    def centres_m(self) -> FloatArray:
        """Each plant's estimated centre, which may differ from its sowing position."""
        return self._tracker.centres_m

    def state_dict(self) -> StateDict:
        """Return the checkpoint. Its keys are a stored format."""
        components = (
            self._rectifier,
            self.segmenter,
            self._plants,
            self._tracker,
            self._soil,
            self._anomaly_detector,
        )
        return {
            "format_version": np.array(FORMAT_VERSION),
            "soil_colour": self._soil_colour,
            "weeds": self._weeds,
            **{
                key: value
                for component in components
                for key, value in component.state_dict().items()
            },
        }

    @limit_blas_threads
    def update_state(
        self,
        day: int,
        rgb: UInt8Array | None,
        soil: SoilReadings | None,
        past_treatments: Sequence[Treatment],
        weather: Weather | None = None,
    ) -> GardenState:
        """Predict up to the start of `day`, then correct with that day's measurements.

        Args:
            day: The day index, not before that of the previous call.
            rgb: The unrectified [row, column, RGB] photo, if any. An unusable one is skipped
                with an alert.
            soil: The probe readings, if any.
            past_treatments: All treatments since the previous call.
            weather: The weather since the previous call. The bed's weather file is never read.

        Returns:
            The estimated state at the start of `day`.

        Raises:
            ValueError: `day` is before the day of the previous call.
        """
        if day < self._plants.day:
            raise ValueError(f"day {day} is before the last update, on day {self._plants.day}")
        self.view, self.alerts = None, []
        if weather is not None:
            self._plants.batch.set_weather(self.bed, weather)
        self._predict_until(day, past_treatments)
        observation = None
        try:
            observation = None if rgb is None else self._process_image(rgb)
        except UnusableFrameError as error:
            self._add_alert(Level.WARNING, error.code, f"Not measured: {error}. {error.advice}")
        if observation is None:
            self._plants.add_process_noise()
        return self._build_state(observation, soil)

    def _predict_until(self, day: int, past_treatments: Sequence[Treatment]) -> None:
        plants = self._plants
        days = range(plants.day, day)
        doses, cut_fractions = water_demand.stack_treatments(
            past_treatments, days, len(self.bed.plants)
        )
        cut_radii = {
            treatment.day: treatment.cut_radius_m * CELLS_PER_M for treatment in past_treatments
        }
        for step_day, dose_ml, cut_fraction in zip(days, doses, cut_fractions, strict=True):
            if step_day > days.start:
                plants.add_process_noise()
            cut_radius = cut_radii.get(step_day, np.zeros(0))
            before = plants.radius
            plants.predict_step(
                dose_ml, np.pad(cut_radius, (0, len(cut_fraction) - len(cut_radius))), cut_fraction
            )
            self._soil.predict_step()
            radius_factors = plants.radius_before_growth / np.maximum(before, 1e-9)
            self._anomaly_detector.predict_step(radius_factors, plants.in_bed)

    def _process_image(self, rgb: UInt8Array) -> CanopyObservation:
        view = self._rectifier.rectify_image(rgb)
        segmentation = self.segmenter.segment_image(view.rgb)
        if self.segmenter.warning:
            self._add_alert(Level.WARNING, "weights_missing", self.segmenter.warning)
        width, length = get_grid_size(self.bed).tolist()
        cells = downsample_to_grid(view.rgb, segmentation, view.valid_mask, (width, length))
        viewpoint_m = view.geometry.viewpoint_m
        if self._real_bed and not self._anomaly_detector.has_emerged.any():
            self._initialize_from_photo(cells, viewpoint_m)
        if not (view.recognised or self._shows_expected_plants(cells, viewpoint_m)):
            advice = "Check where the camera points. If plants were taken out, say so."
            raise UnusableFrameError("camera_moved", "the photo does not look like the bed", advice)
        self._rectifier.update_reference(view)
        self.view, self.segmentation = view, segmentation
        if view.moved:
            message = "The camera has moved. Photos are corrected for it; check that it is firm."
            self._add_alert(Level.WARNING, "camera_moved", message)
        self._mask_gantry(cells)
        observation = self._tracker.update_from_grid(cells, viewpoint_m)
        self.plant_labels = observation.plant_labels
        stems_m = self.bed.positions_m[self._plants.in_bed]
        weeds = find_weeds(view.rgb, cells, observation.crop_mask, stems_m)
        if len(weeds) > len(self._weeds):
            x, y, _ = weeds[0]
            message = f"Weeds in the bed: {len(weeds)}, the largest at x {x:.2f} m, y {y:.2f} m."
            self._add_alert(Level.INFO, "weeds", message)
        self._weeds = weeds
        return observation

    def _shows_expected_plants(
        self, cells: GridObservation, viewpoint_m: FloatArray | None
    ) -> bool:
        plants = self._plants
        centres_m, zoom = apply_parallax(self.centres_m, plants.height / CELLS_PER_M, viewpoint_m)
        detected_fraction = compute_detected_fraction(cells, centres_m, zoom * plants.radius)
        return detected_fraction >= MIN_DETECTED_FRACTION

    def _initialize_from_photo(
        self, cells: GridObservation, viewpoint_m: FloatArray | None
    ) -> None:
        """Correct the initial state if plants are grown before any was seen to emerge."""
        expected = 1 - self._build_batch(self._plants.radius).cover()[0, -1]
        if is_older_than_expected(self.bed, cells, expected):
            self._plants.reinitialize_from_coverage(cells.plant[cells.valid_mask].mean())
            # Leaves have no history yet, so overlapping discs give the first assignment its prior.
            CanopyTracker(self.bed, self._plants, None).update_from_grid(cells, viewpoint_m)

    def _mask_gantry(self, cells: GridObservation) -> None:
        if (colour := estimate_soil_colour(cells)) is not None:
            self._soil_colour = colour
        if len(self._soil_colour) and (hidden := find_gantry(cells, self._soil_colour)).any():
            cells.valid_mask &= ~hidden | (cells.plant > 0.9)
            message = f"The gantry or another object hides {hidden.mean():.0%} of the bed."
            self._add_alert(Level.INFO, "gantry_in_view", message)

    def _build_state(
        self, observation: CanopyObservation | None, soil: SoilReadings | None
    ) -> GardenState:
        plants = self._plants
        radius = plants.radius
        visible_share = self._build_batch(radius).visible_share[0]
        if observation is not None:
            if observation.visible_area_cm2 is None:
                is_clear = (observation.clear_fraction > 0) & self._is_unoccluded(radius)
            else:
                is_clear = observation.clear_fraction >= MIN_CLEAR_FRACTION
                area_ratio = observation.visible_area_cm2 / (np.pi * radius**2 + 1e-9)
                visible_share = np.where(radius > 0, np.minimum(area_ratio, 1), visible_share)
            self._report_anomalies(is_clear & plants.in_bed)
        hidden_sd = (1 - visible_share) * (HIDDEN_SD_CM + HIDDEN_SD_FRACTION * radius)
        outline_sd = np.hypot(OUTLINE_SD_CM + plants.noise_model.outline * radius, hidden_sd)
        outline_sd *= radius > 0
        moisture, moisture_sd, trusted = self._soil.update_step(soil)
        return GardenState(
            day=plants.day,
            photographed=observation is not None,
            radius_m=radius / CELLS_PER_M,
            radius_sd_m=np.hypot(plants.radius_sd, outline_sd) / CELLS_PER_M,
            height_m=plants.height / CELLS_PER_M,
            stage=self._estimate_stage(),
            flags=self._anomaly_detector.flags.copy(),
            visible_share=visible_share,
            moisture=moisture,
            moisture_sd=moisture_sd,
            moisture_trusted=trusted,
            cover=self._estimate_cover(observation),
            weed_x_m=self._weeds[:, 0],
            weed_y_m=self._weeds[:, 1],
            weed_radius_m=self._weeds[:, 2],
        )

    def _build_batch(self, radius: FloatArray) -> Batch:
        garden = self._plants.batch.take([0])
        garden.set_radius(radius)
        garden.set_height(self._plants.height)
        garden.update_light()
        return garden

    def _is_unoccluded(self, radius: FloatArray) -> BoolArray:
        """Return whether each plant, or its sowing position, is mostly unoccluded."""
        return self._build_batch(np.maximum(radius, 2)).visible_share[0] >= MIN_VISIBLE_FRACTION

    def _estimate_cover(self, observation: CanopyObservation | None) -> FloatArray:
        plants = self._plants
        radius = plants.radius if self._real_bed else plants.radius_before_growth
        cover = self._build_batch(radius).cover()[0, :-1]
        if observation is not None:
            if observation.visible_area_cm2 is None:
                area_cm2 = observation.residual_cm2
            else:
                cover, area_cm2 = np.zeros_like(cover), observation.visible_area_cm2
            species_cm2 = np.bincount(self.bed.species_index, area_cm2)
            cover = np.maximum(cover + species_cm2 / observation.crop_mask.size, 0)
        cover /= max(cover.sum(), 1)
        return np.append(cover, max(1 - cover.sum(), 0))

    def _estimate_stage(self) -> UInt8Array:
        stage = self._plants.stage
        if self._real_bed:
            # Report a plant as alive, so that it is watered, until several photos lack it.
            unconfirmed = (
                (stage == Stage.DEAD) & self._plants.in_bed & ~self._anomaly_detector.is_missing
            )
            unconfirmed |= self._anomaly_detector.flags & PlantFlag.FAILED_GERMINATION > 0
            stage[unconfirmed] = np.where(
                self._anomaly_detector.has_emerged, Stage.GROWING, Stage.GERMINATING
            )[unconfirmed]
        return stage

    def _report_anomalies(self, unoccluded: BoolArray) -> None:
        detector = self._anomaly_detector
        flags, was_missing = detector.flags, detector.is_missing
        detector.update_flags(self._plants.day, self._plants.radius, unoccluded)
        # On a simulated bed, scheduled senescence raises no alert.
        is_reportable = self._real_bed | (self._plants.stage < Stage.WILTING)
        events = [
            (str(flag.name).lower(), message, detector.flags & ~flags & flag > 0)
            for flag, message in _FLAG_MESSAGES.items()
        ]
        events.append(("plant_gone", "is no longer there", detector.is_missing & ~was_missing))
        for code, message, affected in events:
            for plant in np.flatnonzero(affected & is_reportable).tolist():
                self._add_alert(
                    Level.WARNING, code, f"{self.bed.get_plant_label(plant)} {message}.", plant
                )

    def _add_alert(self, level: Level, code: str, message: str, plant: int = -1) -> None:
        self.alerts.append(Alert(self._plants.day, level, "estimator", code, message, plant))
