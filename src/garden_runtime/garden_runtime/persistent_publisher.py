"""The publisher of a node that produces one record a day."""

from garden_core.arrays import StateDict
from garden_core.records import Record
from garden_runtime.season_context import SeasonContext
from garden_runtime.topics import Topic


class PersistentPublisher[R: Record]:
    """Stores each record before publishing it, so that a restarted node does not recompute it."""

    def __init__(self, context: SeasonContext, topic: Topic[R]) -> None:
        self._store = context.store
        self._topic = topic
        self._publish_message = context.create_publisher(topic)
        self.latest: R | None = None

    def republish_if_stored(self, day: int) -> bool:
        """Whether the record of `day` is published. One stored before a restart is republished."""
        if self.latest is None and (stored := self._store.get_record(self._topic.record_type, day)):
            self._publish_record(stored)
        return self.latest is not None and self.latest.day >= day

    def save_and_publish(self, record: R, state_dict: StateDict | None = None) -> None:
        with self._store.begin_transaction():
            self._store.save_record(record)
            if state_dict is not None:
                self._store.save_checkpoint(self._topic.name, record.day, state_dict)
        self._publish_record(record)

    def load_checkpoint(self) -> StateDict | None:
        """The checkpoint that was saved with the last record."""
        return self._store.load_checkpoint(self._topic.name)

    def get_last_day(self) -> int:
        return self._store.get_last_day(self._topic.record_type) or 0

    def _publish_record(self, record: R) -> None:
        self.latest = record
        self._publish_message(record)
