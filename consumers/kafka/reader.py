"""A reader that outlives its consumers. One that has lost track of the brokers stays silent, and reports no error."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future

from consumers.kafka.port import Bounds, Cluster, Partition, Reader, Records, Unavailable

log = logging.getLogger(__name__)

STALL_SECONDS = 5
_LONGEST_GAP = 0.5  # time in which nobody polls is not held against the consumer


class RenewingReader:
    """Starts again from the bootstrap servers when a partition has records to read and its position stands still."""

    def __init__(self, cluster: Cluster, new_reader: Callable[[], Reader]) -> None:
        self._cluster, self._new_reader = cluster, new_reader
        self._reader = new_reader()
        self._noted: dict[Partition, int | None] = {}  # each position at the last look
        self._bounds: Future[dict[Partition, Bounds]] | None = None  # of those that stood still
        self._polled_at, self._waited = time.monotonic(), 0.0

    def start(self, partition: Partition, offset: int) -> None:
        self._noted[partition] = None
        self._reader.start(partition, offset)

    def stop(self, partition: Partition) -> None:
        self._noted.pop(partition, None)
        self._reader.stop(partition)

    def poll(self, timeout: float, limit: int) -> list[Records]:
        before, self._polled_at = self._polled_at, time.monotonic()
        if self._bounds is None or self._bounds.done():
            self._waited += min(self._polled_at - before, _LONGEST_GAP)
        if self._waited > STALL_SECONDS:
            self._waited = 0
            self._look()
        return self._reader.poll(timeout, limit)

    def position(self, partition: Partition) -> int:
        return self._reader.position(partition)

    def close(self) -> None:
        self._reader.close()

    def _look(self) -> None:
        positions = {partition: self.position(partition) for partition in self._noted}
        still = [partition for partition, position in positions.items() if position == self._noted[partition]]
        self._noted.update(positions)
        asked, self._bounds = self._bounds, None
        try:
            bounds = asked.result() if asked else {}
            if stalled := [each for each in still if each in bounds and positions[each] < bounds[each].end]:
                log.warning("Nothing has come from %s, which has records to read: connecting anew", stalled[0])
                self._renew(positions)
            elif still:
                self._bounds = self._cluster.later(lambda cluster: cluster.bounds(still, stable=True))
        except Unavailable as error:
            log.debug("Could not tell whether reading has stalled: %s", error)

    def _renew(self, positions: dict[Partition, int]) -> None:
        old, self._reader = self._reader, self._new_reader()
        old.close()
        for partition, position in positions.items():
            self.start(partition, position)
