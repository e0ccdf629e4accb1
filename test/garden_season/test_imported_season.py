"""A whole simulated season from a FarmBot export, with the gantry camera only."""

from garden_core.bed import bed_to_yaml
from garden_core.records import Truth
from garden_core.storage.season_run import SeasonRun
from garden_gantry.execution.gantry_store import GantryStore

from test.garden_gantry.imported_bed import make_imported_bed


def test_imported_season_sows_waters_and_weeds(tmp_path, run_cli):
    bed = make_imported_bed(tmp_path, days=8, seedlings_per_m2_day=5)
    (tmp_path / "bed.yaml").write_text(bed_to_yaml(bed))
    run_cli("run", "--bed", tmp_path / "bed.yaml", "--out", tmp_path / "run")
    store = SeasonRun(tmp_path / "run").store
    done = [row for row in GantryStore(store).get_history() if row["state"] == "done"]
    assert {"water", "weed"} <= {row["action"] for row in done}
    sow_days = {row["plant"]: row["day"] for row in done if row["action"] == "sow"}
    assert sow_days == {0: 0, 1: 0, 2: 0, 3: 5}
    assert store.get_latest_record(Truth).radius_m.any()
