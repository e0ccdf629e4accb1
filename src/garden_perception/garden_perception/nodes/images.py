"""ROS image messages as RGB arrays."""

import io

import cv2
import numpy as np
from sensor_msgs.msg import CompressedImage, Image

from garden_core.arrays import UInt8Array
from garden_core.errors import InputError
from garden_perception.camera.photos import MAX_MEGAPIXELS, decode_image

# Bytes per pixel, and the conversion to RGB.
ENCODINGS = {
    "rgb8": (3, None),
    "bgr8": (3, cv2.COLOR_BGR2RGB),
    "rgba8": (4, cv2.COLOR_RGBA2RGB),
    "bgra8": (4, cv2.COLOR_BGRA2RGB),
    "yuv422": (2, cv2.COLOR_YUV2RGB_UYVY),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuv422_yuy2": (2, cv2.COLOR_YUV2RGB_YUY2),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
}
# A luma plane is followed by half as many rows of interleaved chroma.
SEMIPLANAR_ENCODINGS = ("nv21", "nv12")


def to_rgb(message: Image | CompressedImage) -> UInt8Array:
    """Decode `message`. Raise InputError if it is unsupported, truncated or too large."""
    if isinstance(message, CompressedImage):
        return decode_image(io.BytesIO(message.data), "the compressed image")
    if message.encoding not in ENCODINGS:
        supported = ", ".join(ENCODINGS)
        raise InputError(
            f"the image's encoding is '{message.encoding}'; it must be one of {supported}"
        )
    depth, conversion = ENCODINGS[message.encoding]
    width, height, step = message.width, message.height, message.step
    if width * height > MAX_MEGAPIXELS * 2**20:
        raise InputError(f"the image is over the limit of {MAX_MEGAPIXELS} megapixels")
    row_count, is_odd = height, depth == 2 and width % 2
    if message.encoding in SEMIPLANAR_ENCODINGS:
        row_count, is_odd = height * 3 // 2, width % 2 or height % 2
        if 0 < len(message.data) == height * step:  # some drivers count the chroma in `step`
            step = step * 2 // 3
    is_complete = 0 < width * depth <= step and 0 < row_count * step <= len(message.data)
    if not is_complete or is_odd:
        size = f"{width} × {height} {message.encoding} pixels in rows of {step} bytes"
        raise InputError(f"the image's {len(message.data)} bytes are not {size}")
    rows = np.frombuffer(message.data, np.uint8, row_count * step).reshape(row_count, step)
    pixels = np.ascontiguousarray(rows[:, : width * depth]).reshape(row_count, width, depth)
    return pixels if conversion is None else np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)
