import time

import pytest

from consumers.clock import CautiousClock
from consumers.errors import Halt
from consumers.kafka.port import Bounds, OutOfRange, Partition, Records
from consumers.topics.reader import InputReader

ONLY = Partition("documents", 0)


class Log:
    """A partition, as the timestamp at each offset. It is its own cluster and reader."""

    def __init__(self, offsets):
        self.times, self.at, self.was_cut = dict.fromkeys(offsets, 1), None, False

    def bounds(self, partitions):
        return {ONLY: Bounds(min(self.times), max(self.times) + 1)}

    def start(self, partition, offset):
        self.at = offset

    def poll(self, timeout, limit):
        if self.at < min(self.times) or self.was_cut:
            self.was_cut = False
            raise OutOfRange(ONLY, self.at)
        offsets = [offset for offset in self.times if offset >= self.at]
        self.at, nothing = max(self.times) + 1, [None] * len(offsets)
        return [Records(ONLY, offsets, [self.times[each] for each in offsets], nothing, nothing, nothing)]


def reading(log, offset, last_seen=None):
    reader = InputReader(log, log, CautiousClock(time, 0), lambda batches: None, skip_deleted=False)
    reader.survey(log.bounds([ONLY]), 0)
    reader.start(ONLY, offset, last_seen)
    return reader


def offsets_read(reader):
    """By the first poll that gives any."""
    return (reader.poll(0) or reader.poll(0))[0].offsets


def test_a_first_read_begins_wherever_retention_has_got_to():
    reader = reading(log := Log(range(4)), 0)
    del log.times[0]
    assert offsets_read(reader) == [1, 2, 3]


def test_a_later_read_does_not():
    reader = reading(log := Log(range(2, 4)), 2, last_seen=(1, 1))
    del log.times[2]
    with pytest.raises(Halt, match="offsets 2 to 2"):
        offsets_read(reader)


def test_a_log_that_was_cut_and_has_grown_again_is_noticed():
    reader = reading(log := Log(range(3)), 0)
    assert offsets_read(reader) == [0, 1, 2]
    log.times, log.was_cut = {0: 1, 1: 2, 2: 2, 3: 2}, True
    with pytest.raises(Halt, match="cut short"):
        offsets_read(reader)
