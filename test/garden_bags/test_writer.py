import os

import pytest
from nav_msgs.msg import Odometry
from rclpy.serialization import serialize_message
from rosbags.highlevel import AnyReader
from std_msgs.msg import Int32

from garden_bags import writer
from garden_bags.reader import BagReader
from garden_bags.writer import BagWriter

from test.garden_bags.helpers import decode_bag


def write_integers(bag, values):
    for value in values:
        bag.write("/count", Int32, serialize_message(Int32(data=value)))
        bag.commit_messages()


def read_integers(directory):
    """Return the values that two independent readers agree on; rosbags uses metadata.yaml."""
    values = [message.data for message in decode_bag(directory)["/count"]]
    with AnyReader([directory]) as reader:
        actual = [
            reader.deserialize(data, connection.msgtype).data
            for connection, _, data in reader.messages()
        ]
        assert (actual, reader.message_count) == (values, len(values))
    return values


def test_unclosed_bag_is_valid_after_each_commit(tmp_path):
    bag = BagWriter(tmp_path)
    assert read_integers(tmp_path) == []
    for value in range(3):
        write_integers(bag, [value])
        assert read_integers(tmp_path) == [*range(value + 1)]


def test_new_writer_appends_to_bag(tmp_path):
    write_integers(BagWriter(tmp_path), [0, 1])
    BagWriter(tmp_path)
    write_integers(BagWriter(tmp_path), [2])
    assert read_integers(tmp_path) == [0, 1, 2]


def test_bag_is_split_at_max_commits(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_COMMITS", 2)
    write_integers(BagWriter(tmp_path), range(5))
    assert read_integers(tmp_path) == [*range(5)]
    assert len([*tmp_path.glob("*.mcap")]) == 3


@pytest.mark.parametrize("retained_fraction", [0.25, 0.5, 0.999])
def test_messages_before_truncation_are_recovered(tmp_path, retained_fraction):
    write_integers(BagWriter(tmp_path), range(20))
    path = tmp_path / "bag_0.mcap"
    content = path.read_bytes()
    path.write_bytes(truncated := content[: int(retained_fraction * len(content))])

    reader = BagReader(tmp_path)
    recovered_count = len([*reader.read_messages(["/count"])])
    reader.close()
    assert recovered_count >= int(20 * retained_fraction) - 3
    assert path.read_bytes() == truncated

    write_integers(BagWriter(tmp_path), [99])
    assert read_integers(tmp_path) == [*range(recovered_count), 99]


def test_recording_resumes_after_truncated_header(tmp_path):
    write_integers(BagWriter(tmp_path), [0])
    os.truncate(tmp_path / "bag_0.mcap", 60)
    write_integers(BagWriter(tmp_path), [99])
    assert read_integers(tmp_path) == [99]


def test_deleting_old_file_preserves_other_files(tmp_path):
    for value in range(3):
        write_integers(bag := BagWriter(tmp_path), [value])
    (tmp_path / "bag_0.mcap").unlink()
    write_integers(bag, [3])
    assert read_integers(tmp_path) == [1, 2, 3]
    for value in 4, 5:
        write_integers(BagWriter(tmp_path), [value])
    assert read_integers(tmp_path) == [1, 2, 3, 4, 5]


def test_recording_resumes_after_corrupt_summary(tmp_path):
    write_integers(BagWriter(tmp_path), range(20))
    path = tmp_path / "bag_0.mcap"
    content = path.read_bytes()
    path.write_bytes(content[:-500] + bytes(492) + content[-8:])
    write_integers(BagWriter(tmp_path), [99])
    assert read_integers(tmp_path) == [*range(20), 99]


def test_nested_types_are_defined(tmp_path):
    message = Odometry(child_frame_id="base_link")
    message.twist.twist.angular.z = 0.5
    bag = BagWriter(tmp_path)
    bag.write("/odom", Odometry, serialize_message(message))
    bag.close()
    [read] = decode_bag(tmp_path)["/odom"]
    assert (read.child_frame_id, read.twist.twist.angular.z) == ("base_link", 0.5)
