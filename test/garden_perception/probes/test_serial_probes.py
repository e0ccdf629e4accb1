import random

import pytest
from serial import Serial

from garden_core.errors import InputError
from garden_core.records import Level
from garden_perception.probes.checks import check_probes
from garden_perception.probes.sample import ProbeError
from garden_perception.probes.sampling import ProbeTiming
from garden_perception.probes.sdi12 import encode_crc, parse_data

from test.garden_perception.probes.emulators import (
    ModbusEmulator,
    Sdi12Emulator,
    TerosModel,
    append_crc,
)
from test.garden_perception.probes.helpers import (
    LONG_TIMEOUT,
    SHORT_TIMEOUT,
    make_probe_bed,
    read_moisture,
)


def make_teros_config(bus, **keys):
    return {"type": "TEROS 12", "port": bus.port, **keys}


def corrupt_bytes(reply, rng):
    reply = bytearray(reply)
    offset = rng.randrange(len(reply))
    match rng.randrange(4):
        case 0:
            reply[offset] ^= 1 << rng.randrange(7)
        case 1:
            del reply[offset]
        case 2:
            del reply[offset:]
        case 3:
            reply[offset:offset] = rng.randbytes(rng.randint(1, 5))
    return bytes(reply)


def test_checksums_match_published_examples():
    examples = {b"0+3.14": b"OqZ", b"0+3.14+2.718+1.414": b"Ipz", b"0": b"AP@"}
    assert {message: encode_crc(message) for message in examples} == examples
    assert append_crc(bytes.fromhex("010300120001")).hex() == "010300120001240f"


@pytest.mark.parametrize("echo", [None, b"", b"\r\n"])
def test_probes_on_one_bus_use_manufacturer_calibration(echo):
    probes = {
        "0": TerosModel(2650),
        "1": TerosModel(2500, model="TER11"),
        "a": TerosModel(3000, values_per_page=1),
    }
    with Sdi12Emulator(probes, echo) as bus:
        values = read_moisture(
            make_teros_config(bus),
            make_teros_config(bus, address=1, medium="soilless"),
            make_teros_config(bus, address="a"),
        )
    assert values == pytest.approx([0.332, 0.3754, 0.4681], abs=5e-4)


def test_custom_calibration_overrides_manufacturer_curve():
    with Sdi12Emulator({"0": TerosModel(2900)}) as bus:
        assert read_moisture(make_teros_config(bus, calibration=[[2800, 0.4], [2000, 0]])) == [
            pytest.approx(0.45)
        ]


def test_firmware_without_crc_is_read():
    with Sdi12Emulator({"0": TerosModel(supports_crc=False)}) as bus:
        assert read_moisture(make_teros_config(bus), timing=ProbeTiming(1, 0)) == [
            pytest.approx(0.2742, abs=1e-4)
        ]


@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        (TerosModel(-9999), "compromised"),
        (TerosModel(-9992), "calibration"),
        (TerosModel(temperature_c=-9991), "supply"),
        (TerosModel(1820), "air"),
        (TerosModel(3900), "more than mineral soil holds"),
        (TerosModel(temperature_c=-3), "ice"),
        (TerosModel(model="TER21"), "METER TER21"),
    ],
)
def test_faulty_teros_does_not_affect_other_probes(probe, cause):
    with Sdi12Emulator({"0": probe, "1": TerosModel()}) as bus:
        bad, good = read_moisture(make_teros_config(bus), make_teros_config(bus, address=1))
    assert cause in str(bad)
    assert good == pytest.approx(0.2742, abs=1e-4)


def test_corrupt_reply_is_retried():
    wrong = iter([b"+2900"])
    with Sdi12Emulator({"0": TerosModel()}) as bus:
        bus.corrupt = lambda r: r.replace(b"+2500", next(wrong, b"+2500")) if b"+25" in r else r
        assert read_moisture(make_teros_config(bus)) == [pytest.approx(0.2742, abs=1e-4)]
    assert bus.requests.count(b"0D0!") == 2


@pytest.mark.parametrize(
    ("model", "registers"),
    [
        ("dfrobot_sen0601", {0: 253, 1: 184}),
        ("seeed_101990667", {0: 1840, 1: 2530}),
        ("jxct_jxbs_3001", {0x12: 253, 0x13: 184}),
    ],
)
def test_modbus_register_maps_decode_readings(model, registers):
    with ModbusEmulator({7: registers}) as bus:
        [result] = check_probes(
            make_probe_bed({"type": model, "port": bus.port, "address": 7}), LONG_TIMEOUT
        )
    assert result.level == Level.INFO
    assert "0.253 m³/m³" in result.text
    assert "18.4 °C" in result.text


@pytest.mark.parametrize(
    ("registers", "cause"),
    [
        ({0: 1840, 1: 2530}, "253 °C"),
        ({0x12: 253}, "would not give"),
        ({0: 658, 1: -101}, "-10.1 °C"),
        ({0: 0, 1: 200}, "air"),
    ],
)
def test_invalid_modbus_reading_is_flagged(registers, cause):
    with ModbusEmulator({1: registers}) as bus:
        assert cause in str(read_moisture({"type": "cwt_thc_s", "port": bus.port})[0])


def test_probe_check_gives_advice_for_each_fault(tmp_path):
    with Sdi12Emulator({}) as sdi, ModbusEmulator({}) as modbus, ModbusEmulator({}) as locked:
        bed = make_probe_bed(
            make_teros_config(sdi),
            {"type": "cwt_thc_s", "port": modbus.port},
            make_teros_config(locked),
            {"type": "teros_11", "port": str(tmp_path / "unplugged")},
            {"type": "teros_11", "port": str(tmp_path / "gantry")},
            gantry={"port": tmp_path / "gantry"},
        )
        with Serial(locked.port, exclusive=True):
            results = check_probes(bed, SHORT_TIMEOUT)
    assert {result.level for result in results} == {Level.ERROR}
    hints = ["wiring", "A and B", "Another program", "Plug the adapter in", "own adapter"]
    assert all(hint in result.advice for hint, result in zip(hints, results, strict=True))


def test_fuzzed_data_lines_never_give_other_values():
    rng = random.Random(0)
    line = b"1+1807.82-21.0+1"
    for _ in range(3000):
        try:
            values = parse_data(corrupt_bytes(line + encode_crc(line), rng), b"1", with_crc=True)
        except ProbeError:
            continue
        assert values == [1807.82, -21, 1]


@pytest.mark.parametrize("seed", range(12))
def test_line_noise_gives_true_value_or_error(seed):
    rng = random.Random(seed)

    def corrupt_randomly(reply):
        return corrupt_bytes(reply, rng) if reply and rng.random() < 0.4 else reply

    for bus, model in (
        (Sdi12Emulator({"1": TerosModel(2445.48)}, corrupt=corrupt_randomly), "teros_12"),
        (ModbusEmulator({1: {0: 253, 1: 184}}, corrupt=corrupt_randomly), "cwt_thc_s"),
    ):
        with bus:
            [result] = read_moisture(
                {"type": model, "port": bus.port, "address": 1}, timing=SHORT_TIMEOUT
            )
        assert isinstance(result, ProbeError) or result == pytest.approx(0.253, abs=1e-4)


@pytest.mark.parametrize(
    ("probes", "message"),
    [
        ([{"type": "teros12"}], "port: is missing"),
        ([{"port": "p"}], "type: is missing"),
        ([{"type": "terros_12"}], "did you mean 'teros_12'"),
        ([{"type": "teros_12", "port": "p", "address": 10}], "one digit or letter"),
        ([{"type": "cwt_thc_s", "port": "p", "address": 0}], "1 to 247"),
        ([{"type": "cwt_thc_s", "port": "p", "logger_port": 1}], "does not apply"),
        ([{"type": "farmbot", "calibration": [[250, 5], [850, 45]]}], "from 0 to 1"),
        ([{"type": "teros_12", "port": "p"}] * 2, "item 2 > address: is the same"),
        ([{"type": "teros_12", "port": "p"}, {"type": "cwt_thc_s", "port": "p"}], "protocol"),
    ],
)
def test_invalid_probe_keys_are_reported(probes, message):
    with pytest.raises(InputError, match=message):
        make_probe_bed(*probes)
