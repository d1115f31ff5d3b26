"""The worker's core: claims partitions, follows the journal and commits to it, one round at a time.

It owns no socket, file, thread or clock. All are handed in, so the simulation runs this same code.
"""

import logging
from contextlib import ExitStack, closing

from consumers.clock import Clock, milliseconds
from consumers.errors import offsets_ahead
from consumers.join.coordinator import JoinCoordinator
from consumers.join.matching import Join
from consumers.join.store import JoinStore
from consumers.journal.format import Entry, Progress
from consumers.journal.manifest import Manifest
from consumers.journal.validity import Claim
from consumers.kafka.port import Cluster, Membership, Partition, Unavailable
from consumers.replica.replica import Checkpoints, Replica
from consumers.replica.served_model import ServedModel
from consumers.replica.snapshot_buffer import SnapshotBuffer
from consumers.settings import ServeSettings
from consumers.topics import setup as topics
from consumers.topics.reader import InputReader
from consumers.worker.owned_partition import BatchResult, OwnedPartition
from consumers.worker.processor import Processor
from consumers.worker.status import Lag, Status
from streamml.model.file import Snapshot
from streamml.wire.documents import Parser

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 2.0
_RECLAIM_SECONDS = 2.0  # time for the group to tell a fenced worker that it has lost the partition
_MAX_UNCONFIRMED_BYTES = 8 << 20
_BUSY_WAIT, _IDLE_WAIT = 0.005, 0.05
_JOURNAL_SECONDS = 0.02  # between looks at a quiet journal, which cost more than tagging a few documents


class Worker:
    def __init__(
        self,
        settings: ServeSettings,
        cluster: Cluster,
        layout: topics.TopicPartitions,
        manifest: Manifest,
        parser: Parser,
        served_model: ServedModel,
        checkpoints: Checkpoints,
        store: JoinStore | None,
        status: Status,
        clock: Clock,
    ) -> None:
        """Raises `Unavailable`. There is no store while the join is off."""
        self._settings, self._cluster, self._checkpoints = settings, cluster, checkpoints
        self._status, self._clock = status, clock
        with ExitStack() as stack:
            input_reader, journal_reader = (stack.enter_context(closing(cluster.reader())) for _ in range(2))
            writer = stack.enter_context(closing(cluster.writer()))
            self._clients = stack.pop_all()
        inputs = InputReader(cluster, input_reader, clock, skip_deleted=settings.skip_deleted)
        coordinator = (
            JoinCoordinator(Join(store, settings.join_window_ms, served_model.rules), inputs, clock) if store else None
        )
        self._processor = Processor(layout, inputs, writer, parser, served_model, coordinator, status, clock)
        self._replica = Replica(settings.journal, manifest, journal_reader, served_model, checkpoints, store)
        self._membership: Membership | None = None
        self._owned: dict[int, OwnedPartition] = {}
        self._stopping = False
        self._survey_at = self._claim_at = self._journal_at = 0.0
        self._checkpoint_at = clock.monotonic() + settings.checkpoint_seconds

    def start(self, checkpoint: Snapshot | None) -> None:
        self._replica.restore(checkpoint)

    def step(self) -> None:
        """One round. It waits for records, briefly, when it has nothing else to do."""
        self._status.heartbeat = self._clock.monotonic()
        try:
            self._survey()
            self._settle_assignment()
            taking = (
                self._replica.caught_up and not self._stopping and self._unconfirmed_bytes() < _MAX_UNCONFIRMED_BYTES
            )
            if taking:
                waiting = any(owned.awaiting_acknowledgement for owned in self._owned.values())
                self._processor.work(_BUSY_WAIT if waiting else _IDLE_WAIT)
        except Unavailable as error:
            log.warning("Waiting for Kafka: %s", error)
            self._status.connected = taking = False
        self._deliver()
        if not taking or self._clock.monotonic() >= self._journal_at:
            self._follow_journal(0 if taking else _BUSY_WAIT)
        self._checkpoint()
        self._processor.tidy()
        self._show_state()

    def stop(self) -> None:
        """Take no more input. Rounds must go on until the worker is `drained`."""
        self._stopping = True

    @property
    def drained(self) -> bool:
        return self._stopping and not self._owned

    def save(self) -> None:
        """Begin the last checkpoint, once drained."""
        if self._replica.worth_saving():
            self._checkpoints.settle()
            self._replica.cut((), SnapshotBuffer(self._processor.served_model.nbytes))

    def close(self) -> None:
        self._clients.close()

    def _unconfirmed_bytes(self) -> int:
        return sum(owned.unconfirmed_bytes for owned in self._owned.values())

    def _survey(self) -> None:
        if self._clock.monotonic() < self._survey_at or self._stopping:
            return
        processor, asked_at = self._processor, milliseconds(self._clock)
        try:
            layout = topics.refresh(self._cluster, processor.layout)
            bounds = self._cluster.bounds([*layout.documents, *layout.feedback, *layout.journal])
        finally:
            self._survey_at = self._clock.monotonic() + _SURVEY_SECONDS
        processor.layout = layout
        processor.inputs.survey(bounds, asked_at)
        self._replica.survey(bounds)
        self._status.connected = True
        self._status.lag = Lag(
            processor.inputs.lag(layout.documents), processor.inputs.lag(layout.feedback), self._replica.lag()
        )

    def _settle_assignment(self) -> None:
        """Give up what is no longer assigned, once its work is confirmed, and claim what is new."""
        if self._membership is None:
            if not self._replica.caught_up or self._stopping:
                return  # the others keep the partitions while this worker restores
            self._membership = self._cluster.join(self._settings.group, self._settings.documents_topic)
            self._clients.callback(self._membership.close)
        assigned = self._membership.assignment()
        for number, owned in list(self._owned.items()):
            if number not in assigned or self._stopping:
                owned.leaving = True
                self._processor.leave(number)
            if owned.leaving and owned.settled:
                self._drop(number)
        if self._replica.caught_up and not self._stopping and self._clock.monotonic() >= self._claim_at:
            new = [each for each in self._processor.layout.documents if each.number in assigned - self._owned.keys()]
            if new:
                self._claim(new)

    def _claim(self, partitions: list[Partition]) -> None:
        self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS  # should the question fail
        # Asked before the claim is sent, or a later owner's progress could look like a journal that lost records.
        committed = self._cluster.committed(self._settings.group, partitions)
        self._claim_at = now = self._clock.monotonic()
        for partition in partitions:
            journal = self._processor.layout.journal[partition.number]
            self._owned[partition.number] = OwnedPartition(
                journal, self._processor.writer, committed.get(partition), now
            )

    def _drop(self, number: int) -> None:
        self._processor.leave(number)
        del self._owned[number]

    def _deliver(self) -> None:
        now, counters = self._clock.monotonic(), self._status.counters
        for owned in self._owned.values():
            for step in owned.collect(now):
                counters.predictions += len(step.timestamps)
                counters.dead_letters += step.dead_letters
                if step.timestamps:
                    self._status.latency.add(step.timestamps, self._clock.time())
        if due := [owned for owned in self._owned.values() if owned.entry_due(now)]:
            self._processor.keep()
            for owned in due:
                owned.send_entry(now)

    def _follow_journal(self, timeout: float) -> None:
        was_caught_up, self._journal_at = self._replica.caught_up, self._clock.monotonic() + _JOURNAL_SECONDS
        for number, event in self._replica.read(timeout):
            self._status.heartbeat = self._journal_at = self._clock.monotonic()
            owned = self._owned.get(number)
            if owned is None or owned.claim is None:
                if isinstance(event, Entry):
                    self._replica.learn(number, event)
                elif owned and event.token == owned.token:
                    self._begin(number, owned)
            elif isinstance(event, Claim):
                self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS
                if owned.learned_unconfirmed:
                    self._reload(number)
                    return
                self._drop(number)
                self._replica.confirm_cut(number)
            else:
                self._confirm(number, owned, event)
        if self._replica.caught_up and not was_caught_up:
            self._checkpoint_at = 0
            log.info("Restored from the journal: %d examples learned", self._processor.served_model.learned)

    def _begin(self, number: int, owned: OwnedPartition) -> None:
        cursor, partition = self._replica.cursor(number), self._processor.layout.documents[number]
        progress = cursor.progress or Progress(self._processor.inputs.bounds[partition].start)
        if owned.committed and owned.committed > progress.position:
            raise offsets_ahead(self._settings.group, partition, self._settings.journal)
        owned.begin(cursor, progress)
        self._processor.enter(number, owned)
        self._publish(number, cursor.progress)  # the last owner may have died before it could
        log.info("Took over %s at offset %d", partition, progress.position)

    def _confirm(self, number: int, owned: OwnedPartition, entry: Entry) -> None:
        if owned.confirm():
            self._replica.confirm_cut(number)
        self._publish(number, entry.progress)

    def _publish(self, number: int, progress: Progress | None) -> None:
        """The group's offsets follow the journal, so that the usual tools show lag."""
        if self._membership and progress:
            self._membership.commit({number: progress.position})

    def _reload(self, fenced: int) -> None:
        log.warning("Partition %d was claimed before its work was confirmed: reloading the model", fenced)
        for number in list(self._owned):
            self._drop(number)
        self._status.state = "restoring"
        self._status.counters.reloads += 1
        self._replica.reload()
        self._survey_at = 0

    def _checkpoint(self) -> None:
        now = self._clock.monotonic()
        if self._replica.saving or now < self._checkpoint_at or self._stopping or not self._replica.worth_saving():
            return
        if (buffer := self._checkpoints.buffer(self._processor.served_model.nbytes)) is None:
            return
        self._checkpoint_at = now + self._settings.checkpoint_seconds
        unconfirmed = {number: owned for number, owned in self._owned.items() if owned.learned_unconfirmed}
        for owned in unconfirmed.values():
            owned.add(BatchResult(Entry(owned.progress), cut=True))
        self._replica.cut(unconfirmed, buffer)

    def _show_state(self) -> None:
        status = self._status
        status.partitions = tuple(sorted(self._processor.tagging))
        ready = self._replica.caught_up and not self._processor.is_restoring()
        status.state = "stopping" if self._stopping else "ready" if ready else "restoring"
