"""Parses serial input into replies. The protocol has no checksum, so any line may be corrupt."""

import re
from typing import NamedTuple

from garden_gantry.driver.errors import GantryError
from garden_gantry.firmware.codes import ReplyCode

MAX_LINE_BYTES = 256
LINE_PATTERN = re.compile(r"^(R\d\d)(?: (.*?))??(?: Q(\d{1,9}))?\r$", re.MULTILINE | re.ASCII)
WORD_PATTERN = re.compile(r"([A-Z]+)(-?\d{1,10}(?:\.\d{1,6})?)", re.ASCII)
BOOT_MESSAGES = ("Serial connection started", "Read parameters", "ARDUINO STARTUP COMPLETE")


class FirmwareReply(NamedTuple):
    code: str
    text: str
    tag: int | None

    def parse_values(self, *names: str) -> tuple[float, ...]:
        """Parse the values of the words `names`. Raises `GantryError` if the words differ."""
        words = [WORD_PATTERN.fullmatch(word) for word in self.text.split(" ")]
        if tuple(word and word[1] for word in words) != names:
            raise GantryError(f"garbled reply {f'{self.code} {self.text}'!a}")
        return tuple(float(word[2]) for word in words if word)

    @property
    def is_boot(self) -> bool:
        return self.code == ReplyCode.DEBUG and self.text in BOOT_MESSAGES


class ReplyReader:
    def __init__(self) -> None:
        self._partial_line = b""

    def feed_bytes(self, data: bytes) -> list[FirmwareReply]:
        lines, _, partial_line = (self._partial_line + data).rpartition(b"\n")
        self._partial_line = partial_line[:MAX_LINE_BYTES]
        return [
            FirmwareReply(code, text, int(tag) if tag else None)
            for code, text, tag in LINE_PATTERN.findall(lines.decode("latin-1"))
        ]
