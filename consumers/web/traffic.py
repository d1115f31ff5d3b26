"""The last minutes of throughput and lag, so that a dashboard has a past to draw as soon as it opens."""

import asyncio
import time
from collections import deque
from typing import NamedTuple

from consumers.web.health import in_contact
from consumers.worker.status import Status

_SAMPLE_SECONDS = 1.0
_SAMPLES = 300


class TrafficSample(NamedTuple):
    time: float  # seconds since the epoch
    tagged: float  # a second
    learned: float  # a second, from any worker's partitions
    documents_lag: int | None = None  # while Kafka does not answer
    feedback_lag: int | None = None
    journal_lag: int | None = None


class Traffic:
    def __init__(self, status: Status) -> None:
        self._status = status
        self._samples: deque[TrafficSample] = deque(maxlen=_SAMPLES)

    async def watch(self) -> None:
        while True:
            began, tagged, learned = time.monotonic(), self._status.counters.predictions, self._learned()
            await asyncio.sleep(_SAMPLE_SECONDS)
            if learned is None:
                continue
            gains = self._status.counters.predictions - tagged, max((self._learned() or 0) - learned, 0)
            tagged_rate, learned_rate = (round(gain / (time.monotonic() - began), 1) for gain in gains)
            lag = self._status.lag if in_contact(self._status) else ()
            self._samples.append(TrafficSample(round(time.time(), 2), tagged_rate, learned_rate, *lag))

    def curves(self) -> dict[str, list[float | None]]:
        return {name: [sample[place] for sample in self._samples] for place, name in enumerate(TrafficSample._fields)}

    def _learned(self) -> int | None:
        return self._status.served_model.learned if self._status.served_model else None
