import sqlite3

import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_core.errors import InputError
from garden_core.records import Alert, Forecast, Level, Plan, SoilReadings, Treatment
from garden_core.records.record import get_field_types
from garden_core.storage.season_run import SeasonConfig, SeasonRun
from garden_runtime import topics
from garden_runtime.conversions import fill_message, to_record

RECORDS = [
    (topics.SOIL, SoilReadings(3, np.ones(2), np.ones(2), np.array([0.2, np.nan]), ("", "stuck"))),
    (topics.SOIL, SoilReadings(0, *np.zeros((3, 0)), ())),
    (topics.TREATMENT, Treatment.create_zeros(5, 4)),
    (topics.ALERTS, Alert(1, Level.ERROR, "gantry", "stall", "Y stalled")),
]


@pytest.fixture
def run(tmp_path):
    return SeasonRun.create_directory(tmp_path / "run", load_bed("thesis_a"), SeasonConfig())


@pytest.mark.parametrize(("topic", "record"), RECORDS)
def test_a_record_survives_the_journal_and_ros(run, topic, record):
    run.store.save_record(record)
    stored = SeasonRun(run.directory).store.get_latest_record(type(record))
    sent = to_record(fill_message(topic.message_type(), record), type(record))
    np.testing.assert_equal(vars(stored), vars(record))
    np.testing.assert_equal(vars(sent), vars(record))


def test_every_record_has_its_messages_fields():
    for topic in (value for value in vars(topics).values() if isinstance(value, topics.Topic)):
        fields = topic.message_type.get_fields_and_field_types().keys() - {"header", "run_id"}
        assert fields == get_field_types(topic.record_type).keys()


def test_a_failed_transaction_stores_nothing(run):
    with pytest.raises(KeyError), run.store.begin_transaction():
        run.store.save_record(Treatment.create_zeros(0, 3))
        run.store.save_checkpoint("policy", 0, {"h": np.ones(2)})
        raise KeyError
    assert (run.store.get_latest_record(Treatment), run.store.load_checkpoint("policy")) == (
        None,
        None,
    )


def test_get_records_filters_by_type_and_excludes_stop(run):
    run.store.save_record(Treatment.create_zeros(2, 3))
    run.store.save_record(Treatment.create_zeros(7, 3))
    assert [day.day for day in run.store.get_records(Treatment, 2, 7)] == [2]
    assert run.store.get_last_day(Forecast) is None


def test_plants_cannot_be_renumbered(run):
    with pytest.raises(InputError, match="reordered"):
        run.store.add_bed_revision(lambda bed: bed.changed(plants=bed.plants[::-1]))
    assert run.store.get_bed_revision() == 0


def test_a_newer_or_damaged_journal_is_refused_untouched(run):
    path = run.directory / "journal.sqlite"
    run.store.close()
    db = sqlite3.connect(path)
    db.execute("PRAGMA user_version = 99")
    db.close()
    with pytest.raises(InputError, match="format 99"):
        SeasonRun(run.directory)
    path.write_bytes(b"not a journal" * 100)
    with pytest.raises(InputError, match="not a database"):
        SeasonRun(run.directory)
    assert path.read_bytes() == b"not a journal" * 100


def test_season_lock_is_exclusive(run):
    with run.acquire_lock(), pytest.raises(InputError, match="another process"):
        SeasonRun(run.directory).acquire_lock()
    with run.acquire_lock() as lock:
        assert lock.is_locked


def test_nonempty_directory_is_not_modified(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="already in use"):
        SeasonRun.create_directory(tmp_path, load_bed("thesis_a"), SeasonConfig())
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ("", "Invalid JSON"),
        ("{}", "world: is missing"),
        ('{"format_version": 2, "world": "moon"}', "another release"),
        ('{"world": "sim", "start_date": "9999-12-31"}', "start_date"),
    ],
)
def test_damaged_settings_are_refused(run, settings, reason):
    (run.directory / "run.json").write_text(settings)
    with pytest.raises(InputError, match=reason):
        SeasonRun(run.directory)


def test_a_stored_bed_with_unknown_keys_is_refused(run):
    run.store.execute_sql("UPDATE beds SET json = json_set(json, '$.frost_days', 3)")
    with pytest.raises(InputError, match=r"another release.*frost_days"):
        run.store.get_bed()


def test_a_journal_damaged_in_the_middle_is_named(run):
    for day in range(50):
        run.store.save_record(Plan(day, np.ones(500), np.zeros(500)))
    run.store.execute_sql("UPDATE records SET arrays = substr(arrays, 1, 99) WHERE day = 0")
    with pytest.raises(InputError, match="record in the journal is damaged"):
        run.store.get_record(Plan, 0)
    run.store.close()
    journal = run.directory / "journal.sqlite"
    content = journal.read_bytes()
    journal.write_bytes(content[:100_000] + bytes(100_000) + content[200_000:])
    with pytest.raises(InputError, match=r"journal\.sqlite: is damaged"):
        SeasonRun(run.directory).store.get_records(Plan, 1)


def test_journal_in_read_only_directory_is_readable(run, monkeypatch):
    run.store.save_record(Plan(0, np.ones(3), np.zeros(3)))
    run.store.close()
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    assert SeasonRun(run.directory).store.get_record(Plan, 0).dose_ml.sum() == 3
    assert not list(run.directory.glob("journal.sqlite-*"))


def test_record_without_a_newer_field_gets_its_default():
    values = {"day": 1, "dose_ml": [5], "cut_radius_m": [0], "cut_share": [0]}
    assert Treatment.from_values(values).plan_done is True
