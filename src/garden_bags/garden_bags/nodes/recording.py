"""Deserializes a bag into per-day records."""

import bisect
import dataclasses
import datetime
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from garden_msgs.msg import RunInfo
from rclpy.serialization import deserialize_message
from ruamel.yaml import YAML

from garden_bags.definitions import get_type_name
from garden_bags.nodes.photo_index import PhotoIndex
from garden_bags.nodes.topics import FORMAT_VERSION, RUN_INFO
from garden_bags.reader import BagReader
from garden_bags.records import PhotoReference, RecordedDay, ReplaySource
from garden_core.bed import Bed, bed_from_dict, load_bed
from garden_core.bed.schema import MAX_DAYS
from garden_core.errors import InputError, format_unknown_name_error
from garden_core.records import Day, GardenState, Record, SoilReadings
from garden_core.schedule import DaySchedule, get_timezone
from garden_runtime import topics
from garden_runtime.conversions import to_nanoseconds, to_record
from garden_runtime.topics import Topic

REPLAYED_TOPICS: tuple[Topic[Any], ...] = (
    topics.DAY,
    topics.WEATHER,
    topics.SOIL,
    topics.STATE,
    topics.FORECAST,
    topics.PLAN,
    topics.TREATMENT,
)


class Recording:
    """The `RecordedSeason` in a bag. The bag stays open until `close`, for loading `photos`.

    Raises:
        InputError: The bag is unreadable, ambiguous, of another format version, or has no sensor
            data.
    """

    def __init__(self, source: ReplaySource) -> None:
        self._bag = bag = BagReader(Path(source.bag))
        self.notes = [
            f"{file} was cut short; it is read up to there." for file in bag.truncated_files
        ]
        names = _resolve_topic_names(bag, source.remaps)
        infos = self._read_run_infos(names)
        self.info: Any = infos[0] if infos else None
        self.beds = self._load_beds(infos, source.bed)
        self._records: dict[type, dict[int, Any]] = defaultdict(dict)
        self._starts_s: dict[int, float] = {}
        self._read_records(names)
        self.photos = PhotoIndex(bag, names)
        self.days = (
            self._build_recorded_days()
            if self.get_records(Day)
            else self._build_days_from_photos(source)
        )
        if not self.days:
            topic_list = ", ".join(bag.types) or "no topics"
            raise InputError(
                f"{bag.path}: has no photos or soil readings to replay; found {topic_list}"
            )

    def get_records[R: Record](self, record_type: type[R]) -> dict[int, R]:
        """Return the last record of each day, keyed by day."""
        return self._records[record_type]

    def close(self) -> None:
        self._bag.close()

    def _find_topics(self, names: dict[str, str], name: str, message_type: Any) -> list[str]:
        expected_type = get_type_name(message_type)
        return [
            topic_name
            for topic_name in names
            if names[topic_name] == name and self._bag.types[topic_name] == expected_type
        ]

    def _read_run_infos(self, names: dict[str, str]) -> list[Any]:
        infos = {}
        for _, _, data in self._bag.read_messages(self._find_topics(names, RUN_INFO, RunInfo)):
            # `format_version` follows the 4-byte CDR header in every format version.
            if (version := int.from_bytes(data[4:8], "little")) != FORMAT_VERSION:
                reason = f"bag format {version}; this release reads format {FORMAT_VERSION}"
                raise InputError(f"{self._bag.path}: {reason}")
            with self._bag.translate_errors():
                info = deserialize_message(data, RunInfo)
            infos[info.bed_revision] = info
        return [infos[revision] for revision in sorted(infos)]

    def _load_beds(self, infos: list[Any], bed_file: str) -> list[Bed]:
        if bed_file:
            return [load_bed(bed_file)]
        if not infos:
            raise InputError(f"{self._bag.path}: does not say what bed it shows; give --bed")
        with self._bag.translate_errors():
            documents = [YAML(typ="safe").load(info.bed_file) for info in infos]
        return [bed_from_dict(document, f"{self._bag.path}: its bed") for document in documents]

    def _read_records(self, names: dict[str, str]) -> None:
        topics_by_name = {
            name: topic
            for topic in REPLAYED_TOPICS
            for name in self._find_topics(names, topic.name, topic.message_type)
        }
        run_id = self.info.run_id if self.info else None
        for name, message in self._bag.read_decoded_messages(topics_by_name):
            with self._bag.translate_errors():
                record = to_record(message, topics_by_name[name].record_type)
            run_id = run_id or message.run_id
            if message.run_id == run_id:
                self._records[type(record)][record.day] = record
                if isinstance(record, Day):
                    self._starts_s.setdefault(
                        record.day, to_nanoseconds(message.header.stamp) / 1e9
                    )

    def _build_recorded_days(self) -> list[RecordedDay]:
        """Return the days on which the recorded estimator ran, with the inputs that it received."""
        day_indices = sorted(self._starts_s)
        starts_s = [self._starts_s[day_index] for day_index in day_indices]
        photos: dict[int, PhotoReference] = {}
        for photo in self.photos.references:
            if started := bisect.bisect_right(starts_s, photo.taken_s):
                photos.setdefault(day_indices[started - 1], photo)
        states, soils = self.get_records(GardenState), self.get_records(SoilReadings)
        days = []
        missing_photo_count = 0
        for day_index in sorted((states.keys() or photos.keys() | soils.keys()) & set(day_indices)):
            day, state = self.get_records(Day)[day_index], states.get(day_index)
            # After the sensing timeout, a recorded reading may have arrived too late to be used.
            used_photo = day.wait_for_image or state is None or state.photographed
            used_soil = day.wait_for_soil or state is None or state.moisture_trusted.any()
            missing_photo_count += bool(state and state.photographed and day_index not in photos)
            day = dataclasses.replace(day, bed_revision=min(day.bed_revision, len(self.beds) - 1))
            self._check_plants(day)
            day_photo = photos.get(day_index) if used_photo else None
            days.append(RecordedDay(day, day_photo, soils.get(day_index) if used_soil else None))
        if missing_photo_count:
            self.notes.append(f"The photos of {missing_photo_count} day(s) are not in the bag.")
        return days

    def _check_plants(self, day: Day) -> None:
        state = self.get_records(GardenState).get(day.day)
        plants = self.beds[day.bed_revision].plants
        if state and len(state.radius_m) != len(plants):
            reason = f"day {day.day} has {len(state.radius_m)} plants, the bed {len(plants)}"
            raise InputError(f"{self._bag.path}: {reason}")

    def _build_days_from_photos(self, source: ReplaySource) -> list[RecordedDay]:
        """Select one photo per date: the one nearest to the bed's `day_starts_at`."""
        if replaced_count := self.photos.replace_invalid_stamps():
            self.notes.append(
                f"{replaced_count} photo(s) have no date in their stamp, and are dated by log time."
            )
        bed, photos = self.beds[0], self.photos.references
        if not photos:
            return []
        if source.each_photo:
            selected = dict(enumerate(photos, source.first_day or 0))
        else:
            first = datetime.datetime.fromtimestamp(photos[0].taken_s, get_timezone(bed)).date()
            start_date = first - datetime.timedelta(days=source.first_day or 0)
            bed_start_date = bed.start_date if source.first_day is None else None
            schedule = DaySchedule.from_bed(bed, bed_start_date or start_date)
            by_date = defaultdict(list)
            for photo in photos:
                by_date[schedule.get_day_index(photo.taken_s)].append(photo)
            selected = {
                day: min(
                    day_photos, key=lambda photo: abs(photo.taken_s - schedule.get_day_start(day))
                )
                for day, day_photos in by_date.items()
            }
        if min(selected) < 0 or max(selected) > MAX_DAYS:
            raise InputError(
                f"{self._bag.path}: its photos fall on days {min(selected)} to {max(selected)} "
                f"of the bed, outside 0 to {MAX_DAYS}; check the bed's start_date, "
                "or give --first-day"
            )
        if skipped := len(photos) - len(selected):
            self.notes.append(
                f"Skipped {skipped} of {len(photos)} photos, to keep one a day. "
                "--each-photo makes each a day of its own."
            )
        return [RecordedDay(Day(day), photo, None) for day, photo in selected.items()]


def _resolve_topic_names(bag: BagReader, remaps: Sequence[str]) -> dict[str, str]:
    """Map each bag topic to its relative name in the replay, remapped topics first."""
    bag_topics = {topic.strip("/"): topic for topic in bag.types}
    names = {}
    for remap in remaps:
        old, separator, new = (part.strip("/ ") for part in remap.partition(":="))
        if not (old and separator and new):
            raise InputError(f"--remap {remap}: write it like /my_camera/image:={topics.IMAGE}")
        if old not in bag_topics:
            raise InputError(
                f"{bag.path}: {format_unknown_name_error('topic', f'/{old}', bag.types)}"
            )
        names[bag_topics[old]] = new
    day_topics = [
        topic_name
        for topic_name in bag.types
        if bag.types[topic_name] == get_type_name(topics.DAY.message_type)
    ]
    day_topics = [
        topic_name for topic_name in day_topics if names.get(topic_name) == topics.DAY.name
    ] or day_topics
    if len(day_topics) > 1:
        reason = f"holds several beds; choose one with --remap {day_topics[0]}:={topics.DAY.name}"
        raise InputError(f"{bag.path}: {reason}")
    namespace = day_topics[0].rpartition("/")[0] if day_topics else ""
    for topic in bag.types:
        if topic.startswith(f"{namespace}/") or not namespace:
            names.setdefault(topic, topic.removeprefix(namespace).strip("/"))
    return names
