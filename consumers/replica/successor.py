"""Learns a rebuilt journal a little in each round, while the worker goes on tagging with its present model."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from consumers.clock import Clock
from consumers.errors import Halt, unfinished_rebuild
from consumers.journal.format import Entry, Handover
from consumers.journal.manifest import Manifest
from consumers.journal.topic import JournalTopic, manifest_in
from consumers.journal.validity import Claim
from consumers.kafka.port import Bounds, Cluster, KafkaError, Partition, Reader, Unavailable
from consumers.replica.replica import Replica
from consumers.replica.served_model import ServedModel
from streamml.errors import UserError

log = logging.getLogger(__name__)

_SHORTEST_SLICE, _LONGEST_SLICE = 0.01, 2.0  # seconds of learning in a round; an entry is never split
_BOUNDS_SECONDS = 1.0
_ABANDONED_SECONDS = 60  # without a notice, before the seal
_UNFINISHED_SECONDS = 120  # without any progress, after it

NewModel = Callable[[Manifest], Future[ServedModel]]
"""Makes a journal's first model in the background, since that can mean reading a file and compiling."""


class Successor:
    def __init__(
        self, handover: Handover, present: Replica, cluster: Cluster, new_model: NewModel, clock: Clock
    ) -> None:
        self.topic, self.journal = handover.topic, handover.journal
        self.replica: Replica | None = None
        self.bounds: dict[Partition, Bounds] = {}
        self.is_ready = False  # it has been level with the rebuild's copy
        self.problem: str | None = None
        self.next_seal: Handover | None = None  # it was itself rebuilt before this worker got there
        self._present, self._cluster, self._new_model, self._clock = present, cluster, new_model, clock
        self._reader: Reader | None = None
        self._asking: Future[dict[Partition, Bounds]] | None = None
        self._loading: tuple[Manifest, Future[ServedModel]] | None = None
        self._unlearned: Iterator[tuple[int, Claim | Entry | Handover]] | None = None  # read, and left for later
        self._ask_at = self._paused_at = 0.0
        self.heard_at = self._learned_at = clock.monotonic()
        log.info("A rebuild has made the journal %s: learning it beside the present one", self.topic)

    @property
    def is_abandoned(self) -> bool:
        return not self._present.sealed and self._clock.monotonic() > self.heard_at + _ABANDONED_SECONDS

    def finished(self) -> Replica | None:
        """Its replica, once the worker can switch to it."""
        replica = self.replica
        whole = replica and (replica.caught_up or replica.sealed) and self._unlearned is None
        return replica if whole and self._present.sealed else None

    def advance(self) -> None:
        """Never waits for Kafka. A problem stops the worker only once the present journal is sealed."""
        if not self.problem:
            try:
                self._advance()
            except Unavailable as error:
                log.debug("Waiting for %s: %s", self.topic, error)
            except (KafkaError, UserError) as error:
                self.problem = str(error)
                log.error("Cannot follow the rebuild into %s: %s", self.topic, error)
        if self._present.sealed and self.problem:
            raise Halt(f"the journal {self._present.topic} was rebuilt into {self.topic}, but {self.problem}")
        if (
            self._present.sealed
            and self._clock.monotonic() > max(self.heard_at, self._learned_at) + _UNFINISHED_SECONDS
        ):
            raise unfinished_rebuild(self.topic)

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def _advance(self) -> None:
        self._find_bounds()
        if self.replica:
            self._learn(self.replica)
        elif self._loading:
            self._learned_at = self._clock.monotonic()
            self._start_replica(*self._loading)
        elif self.bounds:
            self._read_manifest()

    def _find_bounds(self) -> None:
        if self._asking is None and self._clock.monotonic() >= self._ask_at:
            topic = self.topic
            self._asking = self._cluster.later(
                lambda cluster: cluster.bounds(JournalTopic(cluster, topic).partitions())
            )
        if self._asking and self._asking.done():
            answer, self._asking, self._ask_at = self._asking, None, self._clock.monotonic() + _BOUNDS_SECONDS
            self.bounds = answer.result()
            if self.replica:
                self.replica.survey(self.bounds)

    def _read_manifest(self) -> None:
        first = Partition(self.topic, 0)
        if self._reader is None:
            self._reader = self._cluster.reader()
            self._reader.start(first, 0)
        for records in self._reader.poll(0, 1):
            self._reader.stop(first)
            manifest = manifest_in(records)
            if not manifest.continues(self._present.manifest):
                raise Halt("that journal has another group or restarts its input: start this worker again")
            self._loading = manifest, self._new_model(manifest)

    def _start_replica(self, manifest: Manifest, model: Future[ServedModel]) -> None:
        if model.done() and self._reader:
            followers = [follower.fork(manifest.id) for follower in self._present.followers]
            self.replica = Replica(self.topic, manifest, self._reader, model.result(), followers)
            self.replica.survey(self.bounds)
            self._paused_at = self._clock.monotonic()

    def _learn(self, replica: Replica) -> None:
        """For about as long as the rest of the round took, so that a busy worker catches up too."""
        began = self._clock.monotonic()
        deadline = began + min(max(began - self._paused_at, _SHORTEST_SLICE), _LONGEST_SLICE)
        self._unlearned = self._unlearned or replica.read(0)
        for number, event in self._unlearned:
            if isinstance(event, Entry):
                replica.learn(number, event, lambda *_: ())
            elif isinstance(event, Handover) and replica.sealed:
                self.next_seal = event
            self._learned_at = self._clock.monotonic()
            if self._learned_at > deadline:
                break
        else:
            self._unlearned = None
            self.is_ready |= not replica.lag()
        self._paused_at = self._clock.monotonic()
