"""A survey's run directory: its configuration and its store. Any process may read it."""

import uuid
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic
from filelock import AcquireReturnProxy

from garden_core.arrays import BoolArray, FloatArray
from garden_core.errors import InputError
from garden_core.storage.run_directory import JOURNAL_FILENAME, RunDirectory, create_empty_directory
from garden_runtime.gazebo.installation import find_gazebo_prefix
from phenotyping_planner.analysis.ranking import SelectionGoal
from phenotyping_planner.analysis.traits import TraitAnalysis, analyze_traits
from phenotyping_planner.field.frame import get_start_pose
from phenotyping_planner.field.lane_graph import LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.readings_file import DatedReadings
from phenotyping_planner.field.route import Route
from phenotyping_planner.field.site import Site
from phenotyping_planner.field.synthetic import DEFAULT_TRAIT, generate_field
from phenotyping_planner.model.maps import TraitEstimates
from phenotyping_planner.planning.problem import PlannerConfig, RoutePlan, check_objective
from phenotyping_planner.rover.route_follower import RoverStatus
from phenotyping_planner.session.survey_store import SurveyStore

World = Literal["sim", "gazebo", "hardware"]
Sensor = Literal["external", "camera"]
# A survey is paused when its planner has restarted and has not received a goal since.
Phase = Literal["ready", "running", "paused", "cancelled", "halted", "finished"]


class SurveyConfig(pydantic.BaseModel, frozen=True, serialize_by_alias=True):
    """The contents of `survey.json`. The aliases are its keys, and must never change."""

    format_version: Literal[1] = pydantic.Field(default=1, alias="format_version")
    survey_id: str = pydantic.Field(
        default_factory=lambda: uuid.uuid4().hex[:12], alias="survey_id"
    )
    world: World = pydantic.Field(default="sim", alias="world")
    trait: str = pydantic.Field(default=DEFAULT_TRAIT, alias="trait")
    seed: int = pydantic.Field(default=0, alias="seed")
    site: Site = pydantic.Field(default=Site(), alias="site")
    mission: PlannerConfig = pydantic.Field(default=PlannerConfig(), alias="mission")
    noise: ReadingNoise = pydantic.Field(default=ReadingNoise(), alias="noise")
    namespace: str = pydantic.Field(default="", alias="namespace")
    ros_domain: int = pydantic.Field(default=0, alias="ros_domain")
    ros_network: bool = pydantic.Field(default=False, alias="ros_network")
    # Further traits that the same pass measures. `trait` steers the route.
    extra_traits: tuple[str, ...] = pydantic.Field(default=(), alias="extra_traits")
    # Those of `extra_traits` that inform the others, which may then be read at stops only.
    auxiliary_traits: tuple[str, ...] = pydantic.Field(default=(), alias="auxiliary_traits")
    # The selection index's weights by trait; empty for `trait` alone.
    trait_weights: tuple[tuple[str, float], ...] = pydantic.Field(default=(), alias="trait_weights")
    sensor: Sensor = pydantic.Field(default="external", alias="sensor")

    @property
    def traits(self) -> tuple[str, ...]:
        return self.trait, *self.extra_traits

    @property
    def goal(self) -> SelectionGoal:
        weights = dict(self.trait_weights) or {self.trait: -1 if self.mission.selects_low else 1}
        return SelectionGoal(weights, self.mission.top_fraction)

    @property
    def on_hardware(self) -> bool:
        return self.world == "hardware"


@dataclass(frozen=True)
class SurveyProgress:
    phase: Phase = "ready"
    attempt: int = 0
    reason: str = ""


class SurveyRun(RunDirectory[SurveyConfig]):
    """An existing survey directory. Raises `InputError` if it is missing or of another format."""

    run_type = "survey"

    def __init__(self, directory: str | Path) -> None:
        super().__init__(directory, SurveyConfig)
        self.journal = SurveyStore(
            self.directory / JOURNAL_FILENAME, self.config.on_hardware, len(self.config.traits)
        )

    @classmethod
    def create_directory(
        cls,
        directory: str | Path,
        config: SurveyConfig,
        field: TrialField,
        truth: FloatArray | None,
    ) -> Self:
        if config.mission.rovers > 1:
            raise InputError("a survey drives one rover; plan for several with `survey plan`")
        LaneGraph(field, config.site)  # validates the site before anything is written
        check_objective(field, config.mission)
        create_empty_directory(directory := Path(directory))
        simulated = {}
        if truth is not None:
            first_values, *extra_values = np.atleast_2d(truth)
            simulated["truth"] = {"values": first_values}
            simulated["extra_truth"] = {"values": np.reshape(extra_values, (-1, len(field)))}
        SurveyStore.create_file(
            directory / JOURNAL_FILENAME, {"field": field.to_arrays(), **simulated}
        )
        cls._save_config(directory, config)
        return cls(directory)

    def acquire_lock(self, role: str) -> AcquireReturnProxy:
        """Acquire the exclusive lock of `role`. Raises `InputError` if another process holds it."""
        return self._acquire_file_lock(f".{role}.lock", "this survey is already running")

    @cached_property
    def field(self) -> TrialField:
        return TrialField.from_arrays(self.journal.load_arrays("field") or {})

    @cached_property
    def lanes(self) -> LaneGraph:
        return LaneGraph(self.field, self.config.site)

    @cached_property
    def truth(self) -> FloatArray | None:
        """The values that a simulated sensor reads."""
        return (self.journal.load_arrays("truth") or {}).get("values")

    @cached_property
    def extra_truth(self) -> FloatArray:
        """Extra traits × plots: the values that a simulated sensor reads."""
        return (self.journal.load_arrays("extra_truth") or {}).get("values", np.zeros((0, 0)))

    @cached_property
    def measurable(self) -> BoolArray:
        """In a simulation, a plot with no true value is missing."""
        return np.ones(len(self.field), bool) if self.truth is None else ~np.isnan(self.truth)

    def load_progress(self) -> SurveyProgress:
        if not (stored := self.journal.load_scalars("progress")):
            return SurveyProgress()
        return SurveyProgress(stored["phase"], stored["attempt"], stored["reason"])

    def save_progress(self, progress: SurveyProgress) -> None:
        values = {"phase": progress.phase, "attempt": progress.attempt, "reason": progress.reason}
        self.journal.save_arrays("progress", values)

    def load_rover_status(self) -> RoverStatus:
        stored = self.journal.load_scalars("rover")
        return RoverStatus.from_dict(stored) if stored else RoverStatus(*get_start_pose(self.lanes))

    def load_plan(self) -> RoutePlan | None:
        if (stored := self.journal.load_arrays("plan")) is None:
            return None
        return RoutePlan(Route(stored["cells"], stored["stops"]), int(stored["firm"]))

    def save_plan(self, plan: RoutePlan) -> None:
        values = {"cells": plan.route.cells, "stops": plan.route.stops, "firm": plan.committed_step}
        self.journal.save_arrays("plan", values)

    def load_readings(self, trait_index: int = 0) -> PlotReadings:
        rows = [
            (plot, value, stationary)
            for _, plot, stationary, value, _ in self.journal.get_readings(trait_index)
        ]
        return PlotReadings.from_values(*zip(*rows, strict=True))

    def analyze_readings(self) -> dict[str, TraitAnalysis]:
        """Fit each trait to the readings so far. A trait with too few readings is left out."""
        config = self.config
        readings: dict[str, DatedReadings] = {
            trait: {None: self.load_readings(index)} for index, trait in enumerate(config.traits)
        }
        analyses = sorted(
            analyze_traits(self.field, readings, config.noise, config.auxiliary_traits),
            key=lambda analysis: config.traits.index(analysis.trait),
        )
        return {analysis.trait: analysis for analysis in analyses if analysis.model.trait_sd}

    def load_map(self) -> TraitEstimates | None:
        """Return the map at the end of the last leg, or None if there are too few readings."""
        stored = self.journal.load_arrays("map")
        return (
            TraitEstimates(stored["predicted"], stored["lower"], stored["upper"])
            if stored
            else None
        )


def prepare_survey(
    directory: str | Path,
    config: SurveyConfig | None = None,
    field: TrialField | None = None,
    truth: FloatArray | None = None,
) -> SurveyRun:
    """Open the survey in `directory`, or create one.

    Args:
        directory: An existing survey, or a new or empty directory.
        config: The configuration. An existing survey must match every explicitly set field.
        field: The plots. If None, a new simulated survey gets a generated field.
        truth: Each plot's true value, for a simulated survey of `field`; traits × plots for
            several traits.

    Raises:
        InputError: The arguments contradict the existing survey, or are incomplete for a new one.
    """
    config = config or SurveyConfig()
    if config.world == "gazebo":
        find_gazebo_prefix()
    if SurveyRun.is_run_directory(directory):
        survey = SurveyRun(directory)
        _check_config_matches(
            directory, survey.config.model_dump(), config.model_dump(exclude_unset=True)
        )
        if field is not None:
            _check_field_matches(directory, survey.field, field)
        return survey
    if field is None and config.on_hardware:
        raise InputError("a survey on hardware needs the field's layout")
    if field is None and config.extra_traits:
        raise InputError("a survey of several traits needs the field's layout")
    if field is None:
        field, truth = generate_field(seed=config.seed)
    if not config.on_hardware and (truth is None or np.isnan(truth).all()):
        raise InputError("a simulated survey needs the trait's true values")
    return SurveyRun.create_directory(
        directory, config, field, None if config.on_hardware else truth
    )


def _check_config_matches(
    directory: str | Path, stored: dict[str, Any], requested: dict[str, Any]
) -> None:
    for name, value in requested.items():
        if isinstance(value, dict):
            _check_config_matches(directory, stored[name], value)
        elif value not in (None, stored[name]):
            raise make_resume_error(directory, f"{name} = {stored[name]}, not {value}")


def _check_field_matches(directory: str | Path, stored: TrialField, requested: TrialField) -> None:
    """Raise `InputError` if `requested` has other plots, or data that `stored` lacks."""
    if not all(
        np.array_equal(getattr(stored, n), getattr(requested, n)) for n in ("ids", "row", "col")
    ):
        raise InputError(f"{directory}: this survey is of another field; choose a new directory")
    stored_arrays = stored.to_arrays()
    compared_keys = {
        "genotypes": len(requested.genotype_names),
        "covariates": len(requested.covariate_names),
    }
    # A survey that began without a design resumes although its layout has design columns.
    compared_keys |= {key: key in stored_arrays for key in requested.design.to_arrays()}
    for key, array in requested.to_arrays().items():
        if compared_keys.get(key) and not np.array_equal(
            array, stored_arrays[key], equal_nan=array.dtype == float
        ):
            raise make_resume_error(directory, f"other {key.replace('_', ' ')}")


def make_resume_error(directory: str | Path, original_setting: str) -> InputError:
    return InputError(
        f"{directory}: this survey began with {original_setting}; "
        "omit the option to resume, or choose a new directory"
    )
