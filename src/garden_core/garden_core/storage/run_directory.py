"""What the directories of a season and of a survey share: a configuration, a journal and locks."""

import datetime
from pathlib import Path
from typing import ClassVar

from filelock import AcquireReturnProxy, FileLock, Timeout
from pydantic import BaseModel, ValidationError

from garden_core.errors import InputError, format_validation_error
from garden_core.files import read_limited, write_atomically

JOURNAL_FILENAME = "journal.sqlite"
MAX_CONFIG_BYTES = 1_000_000


def make_timestamped_path(name: str) -> Path:
    return Path("runs") / f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S-%f}"[:-3]


def create_empty_directory(directory: Path) -> None:
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise InputError(f"{directory}: already in use; choose a new or empty directory")
    directory.mkdir(parents=True, exist_ok=True)


class RunDirectory[Config: BaseModel]:
    """A directory whose configuration is in `<run_type>.json`, a stored file name."""

    run_type: ClassVar[str]

    def __init__(self, directory: str | Path, config_type: type[Config]) -> None:
        self.directory = Path(directory).absolute()
        path = self._get_config_path(directory)
        if not self.is_run_directory(directory):
            raise InputError(f"{directory}: not a {self.run_type} directory; it has no {path.name}")
        content = read_limited(path, MAX_CONFIG_BYTES, "a settings file")
        try:
            self.config = config_type.model_validate_json(content)
        except ValidationError as error:
            is_other_release = error.errors()[0]["loc"] == ("format_version",)
            reason = (
                "its format_version is of another release"
                if is_other_release
                else format_validation_error(error)
            )
            raise InputError(f"{path}: {reason}") from None
        # The default would treat a real bed or field as a simulated one.
        if "world" not in self.config.model_fields_set:
            raise InputError(f"{path}: world: is missing")

    @classmethod
    def is_run_directory(cls, directory: str | Path) -> bool:
        return cls._get_config_path(directory).is_file()

    @property
    def managed_paths(self) -> list[Path]:
        return [self._get_config_path(self.directory), self.directory / JOURNAL_FILENAME]

    def update_config(self, **settings: object) -> None:
        """Change the configuration before the nodes start; running nodes keep the old one."""
        changed = self.config.model_validate(self.config.model_dump() | settings)
        # A season must be able to start again on a full disk.
        if changed != self.config:
            self._save_config(self.directory, changed)
            self.config = changed

    def _acquire_file_lock(self, name: str, error_message: str) -> AcquireReturnProxy:
        """Acquire a lock that is held until the `with` block or the process ends."""
        try:
            return FileLock(self.directory / name, thread_local=False).acquire(timeout=0)
        except Timeout:
            raise InputError(f"{self.directory}: {error_message}") from None

    @classmethod
    def _save_config(cls, directory: Path, config: Config) -> None:
        write_atomically(cls._get_config_path(directory), config.model_dump_json(indent=2))

    @classmethod
    def _get_config_path(cls, directory: str | Path) -> Path:
        return Path(directory) / f"{cls.run_type}.json"
