"""Conversions between records or arrays and ROS messages."""

import array
import io
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from sensor_msgs.msg import Image

from garden_core.arrays import UInt8Array
from garden_core.records.record import Record, get_field_types

JPEG_QUALITY = 90


def fill_message(message: Any, record: Record) -> Any:
    for name, hint in get_field_types(type(record)).items():
        value = getattr(record, name)
        default_value = getattr(message, name)
        if isinstance(default_value, array.array):
            value = array.array(
                default_value.typecode, np.asarray(value, default_value.typecode).tobytes()
            )
        elif isinstance(default_value, list):
            value = np.asarray(value).tolist()
        else:
            value = hint(value)
        setattr(message, name, value)
    return message


def to_record[R: Record](message: Any, record_type: type[R]) -> R:
    return record_type.from_values(
        {
            name: getattr(message, name)
            for name in get_field_types(record_type)
            if hasattr(message, name)
        }
    )


def to_image_message(rgb: UInt8Array, stamp: Time) -> Image:
    height, width, _ = rgb.shape
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.stamp = stamp
    message.header.frame_id = "camera_optical"
    message.data = array.array("B", rgb.tobytes())
    return message


def to_jpeg_array(rgb: UInt8Array) -> array.array[int]:
    """Encode `rgb` for a message's `uint8[]` field."""
    from PIL.Image import fromarray

    file = io.BytesIO()
    fromarray(rgb).save(file, "JPEG", quality=JPEG_QUALITY)
    return array.array("B", file.getvalue())


def to_nanoseconds(stamp: Time) -> int:
    return stamp.sec * 10**9 + stamp.nanosec
