"""A short slice of the fault campaign; `benchmarks/farmbot.py --faults 1000` runs all of it."""

import pytest

from garden_gantry.config import GantryConfig
from garden_gantry.driver import configure
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.execution.hardware_store import HardwareGantryStore

from test.garden_gantry.campaign import FAULT_TYPES, FaultTrial, run_campaign
from test.garden_gantry.tool_campaign import ToolFaultTrial


def test_injected_faults_violate_no_invariant(tmp_path):
    trials = dict(run_campaign(tmp_path, range(3 * len(FAULT_TYPES))))
    assert {seed: trial.violations for seed, trial in trials.items() if trial.violations} == {}
    assert all(trial.fault_at is not None for trial in trials.values())


def test_faults_during_sowing_and_weeding_violate_no_invariant(tmp_path):
    trials = dict(run_campaign(tmp_path, range(len(FAULT_TYPES)), ToolFaultTrial))
    assert {seed: trial.violations for seed, trial in trials.items() if trial.violations} == {}


@pytest.mark.parametrize("is_guarded", [True, False])
def test_pin_guard_ends_vacuum_after_kill(tmp_path, monkeypatch, is_guarded):
    if not is_guarded:
        monkeypatch.setattr(GantryConfig, "vacuum_guard_s", 0)
    trial = ToolFaultTrial(tmp_path, variant=0, fault_type="kill")
    trial.on_command("F42 P9", trial._inject_fault)
    assert ("output left on" not in trial.run_day().violations) == is_guarded


class KillAfterCommandTrial(FaultTrial):
    def __init__(self, directory, command):
        super().__init__(directory, variant=0, fault_type="kill")
        self.on_command(command, self._inject_fault)


@pytest.mark.parametrize("command", ["F44 P8", "F41 P2 V1"])
def test_kill_with_active_output_violates_no_invariant(tmp_path, command):
    trial = KillAfterCommandTrial(tmp_path, command).run_day()
    assert not trial.violations
    assert trial.watered and not trial.operator_call_count


def test_campaign_detects_missing_pin_guard(tmp_path, monkeypatch):
    monkeypatch.setattr(configure, "_build_guard_parameters", lambda *_: {})
    assert (
        "cutter ran for over 10 s"
        in KillAfterCommandTrial(tmp_path, "F41 P2 V1").run_day().violations
    )


def test_campaign_detects_pulse_sent_before_journal_write(tmp_path, monkeypatch):
    begin_pulse = HardwareGantryStore.begin_pulse
    monkeypatch.setattr(HardwareGantryStore, "begin_pulse", lambda _, *pulse: pulse)
    monkeypatch.setattr(
        GantryStore, "confirm_pulse", lambda journal, pulse: begin_pulse(journal, *pulse)
    )
    violations = KillAfterCommandTrial(tmp_path, "F44 P8").run_day().violations
    assert {"dose repeated", "lost record of water"} <= violations


def test_campaign_detects_water_count_lost_with_run_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(HardwareGantryStore, "import_machine_pulses", lambda *_: None)
    assert any(
        "dose repeated" in trial.violations for _, trial in run_campaign(tmp_path, range(10))
    )
