"""The ways to reach a bed's owner. No error message includes a URL or a command line."""

import hashlib
import http.client
import shlex
import shutil
import subprocess
import urllib.request
from typing import Protocol

from garden_core.bed.notifications import Notifications
from garden_core.errors import InputError, RunError

TIMEOUT_S = 15.0


class DeliveryError(RunError):
    """A message was not delivered. Sending it again may succeed."""


class Channel(Protocol):
    """A destination for messages.

    Attributes:
        name: Identifies the channel to the user.
        checkpoint_owner: The journal's key for what the channel has delivered.
    """

    name: str
    checkpoint_owner: str

    def send_message(self, title: str, body: str, is_urgent: bool) -> None:
        """Deliver a message, or raise `DeliveryError`."""


class CommandChannel(Channel):
    """Pipes each message to `command`, which is split by shell rules and run without a shell.

    Raises:
        InputError: `command` cannot be parsed, or its program does not exist.
    """

    name = "season.notify"
    checkpoint_owner = "notifier"

    def __init__(self, command: str) -> None:
        try:
            self._arguments = shlex.split(command)
        except ValueError as error:
            raise InputError(f"{self.name}: {error}") from None
        if not (self._arguments and shutil.which(self._arguments[0])):
            raise InputError(f"{self.name}: does not begin with a program's name")

    def send_message(self, title: str, body: str, is_urgent: bool) -> None:
        try:
            subprocess.run(
                self._arguments, input=body.encode(), stdout=2, timeout=TIMEOUT_S, check=True
            )
        except (OSError, subprocess.SubprocessError) as error:
            raise DeliveryError(f"{self.name} failed ({type(error).__name__})") from None


class AppriseChannel(Channel):
    """Sends each message to `url`, which is item `index` of `notifications > urls`.

    Raises:
        InputError: Apprise does not accept `url`.
    """

    def __init__(self, url: str, index: int) -> None:
        import apprise

        self.name = f"notifications > urls > item {index + 1}"
        self.checkpoint_owner = f"notifier-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
        self._client = apprise.Apprise()
        if not self._client.add(url):
            raise InputError(f"{self.name}: is not an Apprise URL, such as ntfys://HOST/TOPIC")

    def send_message(self, title: str, body: str, is_urgent: bool) -> None:
        from apprise import NotifyFormat, NotifyType

        notify_type = NotifyType.FAILURE if is_urgent else NotifyType.INFO
        if not self._client.notify(body, title, notify_type, body_format=NotifyFormat.TEXT):
            raise DeliveryError(f"{self.name} did not accept the message")


def create_channels(settings: Notifications, command: str = "") -> list[Channel]:
    """Return a channel for each URL of `settings`, and one for `command` unless it is empty."""
    channels: list[Channel] = [
        AppriseChannel(url.get_secret_value(), index) for index, url in enumerate(settings.urls)
    ]
    return channels + ([CommandChannel(command)] if command else [])


def send_heartbeat(url: str) -> None:
    """Request `url`, or raise `DeliveryError`."""
    try:
        urllib.request.urlopen(url, timeout=TIMEOUT_S).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DeliveryError(
            f"notifications > heartbeat_url failed ({type(error).__name__})"
        ) from None
