from collections import defaultdict
from pathlib import Path

from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

SMALL_BED = Path(__file__).with_name("small_bed.yaml")


def decode_bag(bag):
    """Return messages by topic, decoded with only `mcap` and the embedded definitions."""
    messages = defaultdict(list)
    for path in sorted(bag.glob("*.mcap")):
        with path.open("rb") as file:
            reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
            for _, channel, _, message in reader.iter_decoded_messages():
                messages[channel.topic].append(message)
    return messages
