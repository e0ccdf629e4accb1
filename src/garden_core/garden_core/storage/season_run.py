"""A season's run directory: its configuration, journal and photos."""

import datetime
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Literal, Self

from filelock import AcquireReturnProxy
from pydantic import BaseModel, Field

from garden_core.bed import Bed
from garden_core.bed.schema import StartDate
from garden_core.storage.run_directory import JOURNAL_FILENAME, RunDirectory, create_empty_directory
from garden_core.storage.season_store import SeasonStore

World = Literal["sim", "gazebo", "hardware", "replay"]


class SeasonConfig(BaseModel, frozen=True):
    """The content of `run.json`. Field names are stored keys."""

    format_version: Literal[1] = 1
    run_id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    world: World = "sim"
    policy: str = "ppo"
    seed: int = Field(default=0, ge=0)
    days: int | None = None  # none: until stopped
    dry_run: bool = False
    replays_hardware: bool = False
    start_date: StartDate = Field(default_factory=datetime.date.today)
    bed_file: Path | None = None  # on hardware, read again at the start of each day
    namespace: str = ""
    ros_domain: int = 0
    ros_network: bool = False

    @property
    def on_hardware(self) -> bool:
        return self.world == "hardware"

    @property
    def is_real_bed(self) -> bool:
        """The sensors saw real plants, now or when the bag was recorded."""
        return self.on_hardware or self.replays_hardware


class SeasonRun(RunDirectory[SeasonConfig]):
    run_type = "run"

    def __init__(self, directory: str | Path) -> None:
        super().__init__(directory, SeasonConfig)
        self.store = SeasonStore(self.directory / JOURNAL_FILENAME, durable=self.config.on_hardware)

    @classmethod
    def create_directory(cls, directory: str | Path, bed: Bed, config: SeasonConfig) -> Self:
        create_empty_directory(directory := Path(directory))
        SeasonStore.create_file(directory / JOURNAL_FILENAME, bed)
        cls._save_config(directory, config)
        return cls(directory)

    def copy_to(self, directory: Path) -> SeasonRun:
        """Copy the journal into a new run directory with a new run id."""
        create_empty_directory(directory)
        self.store.execute_sql("VACUUM INTO ?", (str(directory / JOURNAL_FILENAME),))
        with closing(sqlite3.connect(directory / JOURNAL_FILENAME)) as copy:
            copy.execute("PRAGMA journal_mode = WAL")
        self._save_config(directory, SeasonConfig(**self.config.model_dump(exclude={"run_id"})))
        return SeasonRun(directory)

    def acquire_lock(self) -> AcquireReturnProxy:
        """Acquire the exclusive lock on this season."""
        return self._acquire_file_lock("season.lock", "another process is running this season")

    def get_photo_path(self, day: int) -> Path:
        """The day's top view of exactly the bed: x to the right, y upwards."""
        return self.directory / "photos" / f"{day:04d}.jpg"

    @property
    def emulator_port(self) -> Path:
        """A symbolic link to the emulated firmware's pty."""
        return self.directory / "farmbot.tty"
