"""Reads a rosbag2 directory or file, in MCAP or SQLite format, complete or truncated."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from garden_bags.mcap_io import is_truncated, recover_mcap
from garden_core.errors import InputError

SUFFIXES = (".mcap", ".db3")
CDR_HEADER_SIZE = 4


class BagReader:
    """Reads serialized messages from a bag.

    Args:
        path: A run directory, a rosbag2 directory, or an .mcap or .db3 file.

    Attributes:
        types: Message type name of each topic.
        truncated_files: Files that are read only up to their truncation.

    Raises:
        InputError: `path` is not a readable bag.
    """

    def __init__(self, path: Path) -> None:
        self.path = path / "bag" if (path / "bag").is_dir() else path
        files = self._list_files()
        self._exit_stack = ExitStack()
        self.truncated_files = [file for file in files if is_truncated(file)]
        is_complete_directory = (self.path / "metadata.yaml").is_file() and not self.truncated_files
        if not (files or is_complete_directory):
            raise InputError(f"{path}: not a bag; it has no .mcap or .db3 file")
        with self.translate_errors():
            sources = (
                [self.path] if is_complete_directory else map(self._recover_if_truncated, files)
            )
            self._readers = [self._exit_stack.enter_context(Reader(source)) for source in sources]
        self.types = {
            connection.topic: connection.msgtype
            for reader in self._readers
            for connection in reader.connections
        }
        if self.truncated_files and not self.types:
            raise InputError(f"{self.truncated_files[0]}: was cut short before its first message")

    def read_messages(
        self, topics: Collection[str], at_ns: int | None = None
    ) -> Iterator[tuple[str, int, bytes]]:
        """Yield (topic, log time in ns, CDR data), only for log time `at_ns` if that is set."""
        stop_ns = None if at_ns is None else at_ns + 1
        with self.translate_errors():
            for reader in self._readers:
                connections = [
                    connection for connection in reader.connections if connection.topic in topics
                ]
                for connection, time_ns, data in (
                    reader.messages(connections, at_ns, stop_ns) if connections else ()
                ):
                    yield connection.topic, time_ns, bytes(data)

    def read_decoded_messages(self, topics: Collection[str]) -> Iterator[tuple[str, Any]]:
        """Yield (topic, message), decoded by the definition that was recorded with it.

        A message of an earlier release lacks the fields that were added since.
        """
        with self.translate_errors():
            for reader in self._readers:
                connections = [
                    connection for connection in reader.connections if connection.topic in topics
                ]
                typestore = get_typestore(Stores.EMPTY)
                for connection in connections:
                    typestore.register(
                        get_types_from_msg(connection.msgdef.data, connection.msgtype)
                    )
                for connection, _, data in reader.messages(connections) if connections else ():
                    # `deserialize_cdr` rejects the trailing padding that rclpy adds to a message
                    # with empty arrays.
                    definition = typestore.get_msgdef(connection.msgtype)
                    is_little_endian = data[1]
                    decode = (
                        definition.deserialize_cdr_le
                        if is_little_endian
                        else definition.deserialize_cdr_be
                    )
                    message, _ = decode(data[CDR_HEADER_SIZE:], 0, definition.cls, typestore)
                    yield connection.topic, message

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the SQLite, zstd, struct and CDR errors of a corrupt bag to InputError."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self.path}: cannot be read as a rosbag2: {error}") from None

    def close(self) -> None:
        self._exit_stack.close()

    def _list_files(self) -> list[Path]:
        if self.path.is_dir():
            # Skip the hidden AppleDouble files that macOS creates when it copies.
            files = [file for file in self.path.glob("[!.]*") if file.suffix in SUFFIXES]
            # Numeric order: bag_2 before bag_10.
            return sorted(files, key=lambda file: (len(file.name), file.name))
        if not self.path.exists():
            raise InputError(f"{self.path}: no such bag")
        if self.path.suffix not in SUFFIXES:
            raise InputError(
                f"{self.path}: not a bag; give its directory, or an .mcap or .db3 file"
            )
        return [self.path]

    def _recover_if_truncated(self, file: Path) -> Path:
        if file not in self.truncated_files:
            return file
        recovered_path = Path(
            self._exit_stack.enter_context(tempfile.TemporaryDirectory()), file.name
        )
        recover_mcap(file, recovered_path)
        return recovered_path
