"""Coordinates a survey's phases, and replans after each leg of the route."""

from dataclasses import replace

from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.planning.planner import RoutePlanner, create_prior_model
from phenotyping_planner.planning.problem import RoutePlan
from phenotyping_planner.rover.route_follower import RoverStatus
from phenotyping_planner.session.survey_run import Phase, SurveyProgress, SurveyRun


class SurveyCoordinator:
    """The planner node's state machine. Every change is stored before it is published."""

    def __init__(self, survey: SurveyRun, autostart: bool = False) -> None:
        self._survey = survey
        config = survey.config
        self._lock = survey.acquire_lock("planner").lock
        prior = create_prior_model(survey.field, config.mission.strategy, config.noise)
        self._planner = RoutePlanner(
            survey.lanes, config.mission, prior, config.seed, survey.measurable
        )
        self.plan = survey.load_plan() or self._replan_route([])
        self.progress = survey.load_progress()
        if autostart and self.progress.phase in ("ready", "paused"):
            self.start_survey()
        elif self.is_running and not autostart:
            self._set_phase("paused")

    @property
    def is_running(self) -> bool:
        return self.progress.phase == "running"

    def close(self) -> None:
        self._lock.release()

    def start_survey(self) -> None:
        """Start or resume. Resuming after a restart is not a new attempt, so it clears no halt."""
        if self.progress.phase != "finished":
            self._set_phase("running", new_attempt=self.progress.phase != "paused")
            self.on_rover_status(self._survey.load_rover_status())

    def cancel_survey(self) -> None:
        self._update_map()
        self._set_phase("cancelled", "cancelled")

    def on_rover_status(self, rover: RoverStatus) -> bool:
        """Process the rover's status. Return True if the plan or the phase has changed."""
        if not self.is_running or rover.attempt != self.progress.attempt:
            return False
        if rover.state == "halted":
            self._update_map()
            self._set_phase("halted", rover.reason)
            return True
        if rover.state != "waiting" or rover.step != self.plan.committed_step:
            return False
        self._update_map()
        if not self.plan.is_final:
            self.plan = self._replan_route([self.plan])
        if rover.step == self.plan.route.length:
            self._set_phase("finished")
        return True

    def _replan_route(self, previous_plans: list[RoutePlan]) -> RoutePlan:
        [plan] = self._planner.plan_routes(self._load_planning_readings(), previous_plans)
        self._survey.save_plan(plan)
        return plan

    def _load_planning_readings(self) -> PlotReadings:
        """Return the first trait's readings, or its predictions wherever an auxiliary was read."""
        config = self._survey.config
        if config.auxiliary_traits and (
            analysis := self._survey.analyze_readings().get(config.trait)
        ):
            visits = self._survey.load_readings(config.traits.index(config.auxiliary_traits[0]))
            return replace(visits, values=analysis.plots.predicted[visits.plots])
        return self._survey.load_readings()

    def _update_map(self) -> None:
        if analysis := self._survey.analyze_readings().get(self._survey.config.trait):
            self._survey.journal.save_arrays("map", analysis.plots.to_arrays())

    def _set_phase(self, phase: Phase, reason: str = "", new_attempt: bool = False) -> None:
        self.progress = SurveyProgress(phase, self.progress.attempt + new_attempt, reason)
        self._survey.save_progress(self.progress)
