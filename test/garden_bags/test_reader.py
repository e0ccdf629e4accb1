import shutil
from contextlib import closing
from pathlib import Path

import pytest

from garden_bags.reader import BagReader
from garden_core.errors import InputError

BAG = Path(__file__).with_name("regression.mcap")


def read_all_messages(path):
    with closing(BagReader(path)) as bag:
        return list(bag.read_messages(bag.types))


def test_hidden_and_empty_files_are_skipped(tmp_path):
    shutil.copy(BAG, tmp_path / "bag_0.mcap")
    (tmp_path / "._bag_0.mcap").write_text("what macOS adds")
    (tmp_path / "bag_1.mcap").touch()
    assert read_all_messages(tmp_path) == read_all_messages(BAG) != []


@pytest.mark.parametrize("size", [0, 8, 100])
def test_bag_truncated_before_first_message_is_rejected(tmp_path, size):
    (tmp_path / "cut.mcap").write_bytes(BAG.read_bytes()[:size])
    with pytest.raises(InputError, match="cut short"):
        BagReader(tmp_path / "cut.mcap")
