"""Finds a bag's camera topic and loads its photos on demand."""

import datetime
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import islice

from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CompressedImage, Image

from garden_bags.definitions import get_type_name
from garden_bags.nodes.topics import PHOTO
from garden_bags.reader import BagReader
from garden_bags.records import PhotoReference
from garden_core.errors import InputError
from garden_core.schedule import HOUR_S
from garden_runtime.conversions import to_nanoseconds
from garden_runtime.topics import IMAGE

# An unset clock starts in 1970, 1980 or 2000.
FIRST_VALID_STAMP_S = datetime.datetime(2001, 1, 1, tzinfo=datetime.UTC).timestamp()
IMAGE_TYPES = {
    get_type_name(message_type): message_type for message_type in (Image, CompressedImage)
}


class PhotoIndex:
    """Indexes a bag's photos by time. `names` maps each bag topic to its name in the replay."""

    def __init__(self, bag: BagReader, names: Mapping[str, str]) -> None:
        self._bag = bag
        self.topic = _find_camera_topic(bag, names)
        self.references: list[PhotoReference] = []
        counts_by_time = Counter[int]()
        for _, logged_ns, data in bag.read_messages([self.topic]):
            taken_ns = to_nanoseconds(self._deserialize_image(data).header.stamp) or logged_ns
            self.references.append(
                PhotoReference(taken_ns / 1e9, logged_ns, counts_by_time[logged_ns])
            )
            counts_by_time[logged_ns] += 1
        self.references.sort()

    def replace_invalid_stamps(self) -> int:
        """Date photos by their log time where the stamp is no date. Return how many changed.

        A stamp is invalid if it is an uptime or from an unset clock, or if a photo that was
        logged on another day has the same one.
        """
        log_times_s = defaultdict(list)
        for photo in self.references:
            log_times_s[photo.taken_s].append(photo.logged_ns / 1e9)
        invalid_stamps = {
            taken_s
            for taken_s, logged_s in log_times_s.items()
            if min(logged_s) >= FIRST_VALID_STAMP_S
            and (taken_s < FIRST_VALID_STAMP_S or max(logged_s) - min(logged_s) > 12 * HOUR_S)
        }
        self.references = sorted(
            PhotoReference(
                photo.logged_ns / 1e9 if photo.taken_s in invalid_stamps else photo.taken_s,
                photo.logged_ns,
                photo.sequence,
            )
            for photo in self.references
        )
        return sum(len(log_times_s[taken_s]) for taken_s in invalid_stamps)

    def load_image(self, photo: PhotoReference) -> Image | CompressedImage:
        messages = self._bag.read_messages([self.topic], photo.logged_ns)
        return self._deserialize_image(next(islice(messages, photo.sequence, None))[2])

    def _deserialize_image(self, data: bytes) -> Image | CompressedImage:
        with self._bag.translate_errors():
            return deserialize_message(data, IMAGE_TYPES[self._bag.types[self.topic]])


def _find_camera_topic(bag: BagReader, names: Mapping[str, str]) -> str:
    """Return the image topic to replay, or "" if the bag has none."""
    cameras = [topic for topic, message_type in bag.types.items() if message_type in IMAGE_TYPES]
    selected = [topic for topic in names if topic in cameras and names[topic] in (IMAGE, PHOTO)]
    if selected or len(cameras) <= 1:
        return next(iter(selected or cameras), "")
    raise InputError(
        f"{bag.path}: has several image topics ({', '.join(cameras)}); "
        f"choose one with --remap {cameras[0]}:={IMAGE}"
    )
