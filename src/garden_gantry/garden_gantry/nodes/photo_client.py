"""Asks the camera's node for a photo, from the gantry's worker thread."""

import threading

from garden_msgs.srv import TakePhoto
from rclpy.callback_groups import CallbackGroup
from rclpy.node import Node

from garden_core.errors import InputError
from garden_gantry.config import Point
from garden_runtime import topics

PHOTO_TIMEOUT_S = 30.0


class PhotoClient:
    def __init__(self, node: Node, callback_group: CallbackGroup) -> None:
        self._client = node.create_client(
            TakePhoto, topics.TAKE_PHOTO, callback_group=callback_group
        )
        self._response_event = threading.Event()

    def interrupt(self) -> None:
        """End the wait for a photo, because the executor will not deliver it."""
        self._response_event.set()

    def take_photo(self, position: Point) -> bytes:
        """Return a JPEG file's bytes, or raise InputError with the cause."""
        self._response_event = event = threading.Event()
        if not self._client.wait_for_service(PHOTO_TIMEOUT_S):
            raise InputError("the camera's node is not running")
        future = self._client.call_async(TakePhoto.Request(x_m=position[0], y_m=position[1]))
        future.add_done_callback(lambda _: event.set())
        event.wait(PHOTO_TIMEOUT_S)
        if not future.done():
            self._client.remove_pending_request(future)
            raise InputError(f"the camera did not answer within {PHOTO_TIMEOUT_S:g} s")
        if not (response := future.result()).jpeg:
            raise InputError(response.message)
        return bytes(response.jpeg)
