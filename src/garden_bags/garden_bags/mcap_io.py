"""Crash-safe MCAP writing, and recovery of truncated files."""

import io
import os
from contextlib import suppress
from pathlib import Path

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from garden_core.files import write_atomically

PROFILE = "ros2"
LIBRARY = "polygarden"
# Never reached, so that only `commit` ends a chunk.
CHUNK_SIZE_BYTES = 2**31


class IncrementalMcapWriter:
    """Writes an MCAP file that is valid, with its summary and footer, after every `commit`.

    Each commit is one write, which replaces the previous summary with the new messages and a new
    summary.

    Attributes:
        writer: Accepts schemas, channels and messages. They are buffered until `commit`.
        commits: Number of commits so far.
    """

    def __init__(self, path: Path) -> None:
        self._pending = _FileTailBuffer()
        # Summary offsets are optional, and would accumulate over repeated `finish` calls.
        # Nearly all of a bag is encoded images, which do not compress.
        self.writer = Writer(
            self._pending, CHUNK_SIZE_BYTES, CompressionType.NONE, use_summary_offsets=False
        )
        self.writer.start(PROFILE, LIBRARY)
        self.commit_count = 0
        write_atomically(path, self._serialize_pending())
        self._file_descriptor = os.open(path, os.O_WRONLY)

    @property
    def size_bytes(self) -> int:
        return self._pending.offset

    def commit_messages(self) -> None:
        offset = self._pending.offset
        content = memoryview(self._serialize_pending())
        while content:
            written = os.pwrite(self._file_descriptor, content, offset)
            content, offset = content[written:], offset + written
        self.commit_count += 1

    def close(self) -> None:
        os.close(self._file_descriptor)

    def _serialize_pending(self) -> bytes:
        """Return the buffered data and a summary. The next write overwrites that summary."""
        self.writer.flush()
        data_end_offset = self._pending.tell()
        self.writer.finish()
        content = self._pending.getvalue()
        self._pending.reset_to_offset(data_end_offset)
        return content


class _FileTailBuffer(io.BytesIO):
    """An in-memory buffer for a file's bytes from `offset` on."""

    offset = 0

    def tell(self) -> int:
        return self.offset + super().tell()

    def reset_to_offset(self, offset: int) -> None:
        self.offset = offset
        self.seek(0)
        self.truncate()


def is_truncated(path: Path) -> bool:
    """Return whether an MCAP file is empty or lacks its trailing magic, as after a power loss."""
    if path.suffix == ".mcap" and path.stat().st_size <= len(MCAP0_MAGIC):
        return True
    with path.open("rb") as file:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            return False
        file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
        return file.read() != MCAP0_MAGIC


def recover_mcap(truncated_path: Path, output_path: Path) -> None:
    """Copy every readable message of a truncated file into a new, valid file."""
    with truncated_path.open("rb") as source, output_path.open("wb") as target:
        writer = Writer(target)
        writer.start(PROFILE, LIBRARY)
        schemas, channels = {0: 0}, {}
        # Truncation raises the exception of whichever parser or decompressor reaches it first.
        with suppress(Exception):
            for record in StreamReader(source, validate_crcs=True).records:
                match record:
                    case Schema() if record.id not in schemas:
                        schemas[record.id] = writer.register_schema(
                            record.name, record.encoding, record.data
                        )
                    case Channel() if record.id not in channels:
                        schema = schemas[record.schema_id]
                        channels[record.id] = writer.register_channel(
                            record.topic, record.message_encoding, schema, record.metadata
                        )
                    case Message():
                        channel = channels[record.channel_id]
                        writer.add_message(
                            channel, record.log_time, record.data, record.publish_time
                        )
        writer.finish()
