"""Writes a rosbag2 directory: MCAP files and their metadata.yaml."""

import itertools
import json
import os
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import make_reader

from garden_bags.definitions import build_full_definition, get_type_name
from garden_bags.mcap_io import IncrementalMcapWriter, is_truncated, recover_mcap
from garden_core.files import write_atomically

# Every commit rewrites the file's summary, so the number of commits per file is limited.
MAX_COMMITS = 2000
MAX_FILE_BYTES = 2**30
# Values of rmw's QoS policy enumerations.
HISTORY_KEEP_LAST = 1
RELIABILITY_RELIABLE = 1
DURABILITY_TRANSIENT_LOCAL = 1
DURABILITY_VOLATILE = 2
LIVELINESS_AUTOMATIC = 1
METADATA_VERSION = 8
QOS_KEY = "offered_qos_profiles"
FILE_NAME = re.compile(r"bag_(0|[1-9][0-9]*)\.mcap")


class TopicInfo(NamedTuple):
    topic: str
    type: str
    qos: str


@dataclass
class BagFileInfo:
    """The time range and message counts of one MCAP file."""

    name: str
    start_ns: int
    end_ns: int
    counts: Counter[TopicInfo] = field(default_factory=Counter)


class BagWriter:
    """Appends to the bag in `directory`, starting a new file. Repairs truncated earlier files."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        # The indices can have gaps: the user may delete old files to free disk space.
        file_indices = sorted(
            int(match[1])
            for path in directory.glob("*")
            if (match := FILE_NAME.fullmatch(path.name))
        )
        self._file_infos = [
            _load_or_recover_file_info(self._get_file_path(file_index))
            for file_index in file_indices
        ]
        self._file_indices = itertools.count(max(file_indices, default=-1) + 1)
        self._start_file()
        self._write_metadata()

    def write(self, topic: str, message_type: Any, data: bytes, latched: bool = False) -> None:
        """Buffer a CDR-serialized message until the next `commit`."""
        if self._file.commit_count >= MAX_COMMITS or self._file.size_bytes >= MAX_FILE_BYTES:
            self._file.close()
            self._start_file()
        writer = self._file.writer
        file_info = self._file_infos[-1]
        if topic not in self._channels:
            channel = TopicInfo(topic, get_type_name(message_type), _format_offered_qos(latched))
            definition = build_full_definition(message_type).encode()
            schema = writer.register_schema(channel.type, "ros2msg", definition)
            channel_id = writer.register_channel(topic, "cdr", schema, {QOS_KEY: channel.qos})
            self._channels[topic] = channel, channel_id
        channel, channel_id = self._channels[topic]
        # Readers sort by log time, so it must increase even if the system clock steps back.
        file_info.end_ns = now = max(time.time_ns(), file_info.end_ns + 1)
        if not file_info.counts:
            file_info.start_ns = now
        file_info.counts[channel] += 1
        writer.add_message(channel_id, now, data, now)

    def commit_messages(self) -> None:
        self._file.commit_messages()
        self._write_metadata()

    def close(self) -> None:
        self.commit_messages()
        self._file.close()

    def _get_file_path(self, file_index: int) -> Path:
        return self._directory / f"bag_{file_index}.mcap"

    def _start_file(self) -> None:
        path = self._get_file_path(next(self._file_indices))
        now = max([time.time_ns(), *(file_info.end_ns for file_info in self._file_infos)])
        self._file = IncrementalMcapWriter(path)
        self._channels: dict[str, tuple[TopicInfo, int]] = {}
        self._file_infos.append(BagFileInfo(path.name, now, now))

    def _write_metadata(self) -> None:
        *earlier, current = self._file_infos
        file_infos = [
            *(file_info for file_info in earlier if (self._directory / file_info.name).exists()),
            current,
        ]
        non_empty = [file_info for file_info in file_infos if file_info.counts] or file_infos
        counts = sum((file_info.counts for file_info in file_infos), Counter[TopicInfo]())
        information = {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **_format_time_range(
                BagFileInfo("", non_empty[0].start_ns, non_empty[-1].end_ns, counts)
            ),
            "topics_with_message_count": [
                {"topic_metadata": _format_topic_metadata(channel), "message_count": count}
                for channel, count in counts.items()
            ],
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file_info.name for file_info in file_infos],
            "files": [
                {"path": file_info.name, **_format_time_range(file_info)}
                for file_info in file_infos
            ],
            "custom_data": {},
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
        # JSON is valid YAML, and much faster to serialize.
        text = json.dumps({"rosbag2_bagfile_information": information}, indent=2)
        write_atomically(self._directory / "metadata.yaml", text)


def _load_or_recover_file_info(path: Path) -> BagFileInfo:
    # A power loss can also leave a stale footer after new messages, or a zero-filled file.
    with suppress(Exception):
        if not is_truncated(path):
            return _read_file_info(path)
    recover_mcap(path, temporary_path := path.with_suffix(".tmp"))
    temporary_path.replace(path)
    return _read_file_info(path)


def _read_file_info(path: Path) -> BagFileInfo:
    with path.open("rb") as file:
        summary = make_reader(file).get_summary()
    assert summary and summary.statistics
    statistics = summary.statistics
    file_info = BagFileInfo(path.name, statistics.message_start_time, statistics.message_end_time)
    for channel_id, count in statistics.channel_message_counts.items():
        channel = summary.channels[channel_id]
        schema_name = summary.schemas[channel.schema_id].name
        file_info.counts[TopicInfo(channel.topic, schema_name, channel.metadata[QOS_KEY])] = count
    return file_info


def _format_time_range(file_info: BagFileInfo) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": file_info.start_ns},
        "duration": {"nanoseconds": file_info.end_ns - file_info.start_ns},
        "message_count": file_info.counts.total(),
    }


def _format_topic_metadata(channel: TopicInfo) -> dict[str, str]:
    return {
        "name": channel.topic,
        "type": channel.type,
        "serialization_format": "cdr",
        QOS_KEY: channel.qos,
        "type_description_hash": "",
    }


def _format_offered_qos(latched: bool) -> str:
    """Return the reliable QoS profile that `ros2 bag play` offers for the topic."""
    unset = {"sec": 0, "nsec": 0}
    profile = {
        "history": HISTORY_KEEP_LAST,
        "depth": 10,
        "reliability": RELIABILITY_RELIABLE,
        "durability": DURABILITY_TRANSIENT_LOCAL if latched else DURABILITY_VOLATILE,
        "liveliness": LIVELINESS_AUTOMATIC,
    }
    durations = dict.fromkeys(("deadline", "lifespan", "liveliness_lease_duration"), unset)
    return json.dumps([{**profile, **durations, "avoid_ros_namespace_conventions": False}])
