"""The contents of a recorded season, as plain Python types."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from garden_core.bed import Bed
from garden_core.records import Day, Record, SoilReadings


@dataclass(frozen=True)
class ReplaySource:
    """A bag and the options for reading it.

    Attributes:
        bag: Path of a run directory, a rosbag2 directory, or an .mcap or .db3 file.
        bed: Bed file that overrides the recorded bed; empty for the recorded one.
        remaps: Topic remappings, each `FROM:=TO`.
        first_day: Day of the first photo. Only for a bag with no `day` topic.
        each_photo: Treat every photo as a separate day. Only for a bag with no `day` topic.
    """

    bag: str
    bed: str = ""
    remaps: Sequence[str] = ()
    first_day: int | None = None
    each_photo: bool = False


class PhotoReference(NamedTuple):
    """Locates a photo in a bag: message `sequence` (from 0) of those logged at `logged_ns`."""

    taken_s: float
    logged_ns: int
    sequence: int


@dataclass(frozen=True)
class RecordedDay:
    """One day to replay, with the sensor data that the recorded estimator received."""

    day: Day
    photo: PhotoReference | None
    soil: SoilReadings | None


class RecordedSeason(Protocol):
    """A decoded bag. `garden_bags.nodes.recording.Recording` implements it.

    Attributes:
        info: The first RunInfo message, or None for a bag that another tool wrote.
        beds: The bed revisions, in order.
        days: The days to replay, in order.
        notes: Descriptions of the data that a replay omits.
    """

    info: Any
    beds: list[Bed]
    days: list[RecordedDay]
    notes: list[str]

    def get_records[R: Record](self, record_type: type[R]) -> dict[int, R]:
        """Return the last record of each day, keyed by day."""
