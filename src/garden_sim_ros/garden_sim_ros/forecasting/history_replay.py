"""Replays a season's treatments in an ensemble, which supplies the state that is not measured."""

from collections.abc import Sequence

import numpy as np

from garden_core.bed import Bed
from garden_core.records import Treatment, Weather
from garden_sim_ros.model import Batch, water_demand
from garden_sim_ros.model.initialization import build_weather_array
from garden_sim_ros.weather.loading import load_weather

# Older treatments have no measurable effect on the soil water.
MIN_REPLAYED_DAYS = 60
# The first replayed day advances in steps of this size, so that most replays extend the last one.
FIRST_DAY_STEP = 30


def get_first_replayed_day(today: int) -> int:
    return max((today - MIN_REPLAYED_DAYS) // FIRST_DAY_STEP * FIRST_DAY_STEP, 0)


class HistoryReplay:
    """Replays treatments up to a day. The result depends only on the arguments of the call.

    If those extend the previous call's, only the new days are simulated.
    """

    def __init__(self) -> None:
        self._settings: tuple[object, ...] = ()
        self._inputs: list[bytes] = []

    def replay_until(
        self,
        bed: Bed,
        today: int,
        member_count: int,
        seed: int,
        past_treatments: Sequence[Treatment],
        weather: Weather | None,
    ) -> tuple[Batch, np.ndarray]:
        """Return a batch at the start of `today`, and its plants had they never been stressed.

        The batch shares its soil with this object, so step only copies of it. The other arguments
        are those of `sample_ensemble`.
        """
        weather = weather or load_weather(bed)
        days = range(get_first_replayed_day(today), today)
        settings = bed, days.start, member_count, seed, bool(past_treatments)
        inputs = _serialize_daily_inputs(bed, days, past_treatments, weather)
        if settings != self._settings or inputs[: len(self._inputs)] != self._inputs:
            # Above every valid user seed, so that no member has a simulated garden's true traits.
            seeds = np.random.default_rng([seed, days.start]).integers(2**31, 2**32, member_count)
            self._batch = Batch.draw(bed, seeds, weather)
            self._initial_plants = self._batch.plants.copy()
            self._batch.skip_to_day(days.start)
            self._settings, self._inputs = settings, []
        self._batch.set_weather(bed, weather)
        new_days = days[len(self._inputs) :]
        for _ in water_demand.replay_treatments(self._batch, past_treatments, new_days):
            pass
        self._inputs = inputs

        unstressed = self._copy_with_plants(self._initial_plants)
        unstressed.skip_to_day(today)
        return self._copy_with_plants(self._batch.plants), unstressed.plants

    def _copy_with_plants(self, plants: np.ndarray) -> Batch:
        members = self._batch.members.copy()
        for total in "water_ml", "prunes", "deaths":
            members[total] = 0
        return Batch(self._batch.state._replace(members=members, plants=plants.copy()))


def _serialize_daily_inputs(
    bed: Bed, days: range, past_treatments: Sequence[Treatment], weather: Weather
) -> list[bytes]:
    treatments = water_demand.stack_treatments(past_treatments, days, len(bed.plants))
    weather_array = build_weather_array(bed, weather)
    return [
        treatments[:, index].tobytes() + weather_array[day : day + 1].tobytes()
        for index, day in enumerate(days)
    ]
