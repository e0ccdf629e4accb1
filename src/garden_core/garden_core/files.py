"""Size-limited reads and atomic writes."""

import os
import shutil
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from garden_core.errors import InputError


def read_limited(path: Path, max_bytes: int, description: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size or max_bytes, max_bytes) + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > max_bytes:
        raise InputError(f"{path}: {description} may be at most {max_bytes // 10**6} MB")
    return content


def check_outputs(
    outputs: Iterable[Path | None], force: bool, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Raise `InputError` if an output would replace an input or, without `force`, any file."""
    sources = {Path(path).resolve() for path in inputs if path}
    for path in filter(Path.exists, filter(None, outputs)):
        if path.resolve() in sources:
            raise InputError(f"{path}: this input would be replaced; write somewhere else")
        if not path.is_file():
            raise InputError(f"{path}: is a directory or a device; give the name of a file")
        if not force:
            raise InputError(f"{path}: already exists; choose another name, or add --force")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace `path` atomically, preserving symbolic links and permissions."""
    target = path.resolve()
    temporary_path = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as file:
            if target.exists():
                shutil.copymode(target, temporary_path)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
        with suppress(OSError):  # network file systems cannot sync a directory
            _sync_directory(target.parent)
    except OSError as error:
        raise OSError(error.errno, f"cannot be written: {error.strerror}", str(path)) from None
    finally:
        if os.path.lexists(temporary_path):
            temporary_path.unlink()


def _sync_directory(directory: Path) -> None:
    """Until its directory is synced, a power cut can undo a rename."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
