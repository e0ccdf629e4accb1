"""Image sources: a USB camera, or the newest photo in a directory."""

import datetime
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from garden_core.arrays import UInt8Array
from garden_core.errors import InputError
from garden_perception.camera.photos import list_photos, read_capture_time, read_photo

# A webcam's automatic exposure and white balance converge within this many frames.
WARMUP_FRAMES = 20
MAX_PHOTO_AGE = datetime.timedelta(hours=36)


def capture_frame(device: str, size_px: tuple[int, int] | None) -> UInt8Array:
    path = f"/dev/video{device}" if device.isdecimal() else device
    if not Path(path).exists():
        raise InputError(f"{path}: no such camera")
    camera = cv2.VideoCapture(path)
    try:
        if not camera.isOpened():
            raise InputError(f"{path}: cannot be opened; it is in use, or you may not read it")
        if size_px:
            camera.set(cv2.CAP_PROP_FRAME_WIDTH, size_px[0])
            camera.set(cv2.CAP_PROP_FRAME_HEIGHT, size_px[1])
        frame = None
        for _ in range(WARMUP_FRAMES):
            success, latest = camera.read()
            if not success:
                break
            frame = latest
    finally:
        camera.release()
    if frame is None:
        raise InputError(f"{path}: the camera delivers no frames")
    return np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)


def read_newest_photo(
    directory: Path, on_error: Callable[[InputError], None], modified_after: float = 0
) -> tuple[UInt8Array, float] | None:
    """Return the newest readable photo and its file's mtime, or None if none is recent."""
    try:
        mtimes = {path: path.stat().st_mtime for path in list_photos(directory)}
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    cutoff = datetime.datetime.now() - MAX_PHOTO_AGE
    dated = []
    for path, mtime in mtimes.items():
        if mtime > max(modified_after, cutoff.timestamp()):
            try:
                dated.append(
                    (read_capture_time(path) or datetime.datetime.fromtimestamp(mtime), path)
                )
            except InputError as error:
                on_error(error)
    for captured_at, path in sorted(dated, reverse=True):
        try:
            return (read_photo(path), mtimes[path]) if captured_at > cutoff else None
        except InputError as error:
            on_error(error)
    return None
