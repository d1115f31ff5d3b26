"""The worker's core: claims partitions, follows the journal and commits to it, one round at a time.

It owns no socket, file, thread or clock. All are handed in, so the simulation runs this same code.
"""

import logging
from contextlib import ExitStack, closing

from consumers.clock import Clock, milliseconds
from consumers.errors import offsets_ahead
from consumers.join.coordinator import Keeper
from consumers.join.matching import Join
from consumers.join.store import Store
from consumers.journal.format import Entry, Progress
from consumers.journal.manifest import Charter
from consumers.journal.validity import Claim
from consumers.kafka.port import Cluster, Membership, Partition, Unavailable
from consumers.replica.replica import Checkpoints, Replica
from consumers.replica.served_model import Learner
from consumers.replica.snapshot_buffer import Room
from consumers.settings import ServeSettings
from consumers.topics import setup as topics
from consumers.topics.reader import Inputs
from consumers.worker.owned_partition import Step, Tenure
from consumers.worker.processor import Desk
from consumers.worker.status import Lag, Status
from streamml.model.file import Snapshot
from streamml.wire.documents import Parser

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 2.0
_RECLAIM_SECONDS = 2.0  # time for the group to tell a fenced worker that it has lost the partition
_MOST_BURDEN = 8 << 20
_BUSY_WAIT, _IDLE_WAIT = 0.005, 0.05
_JOURNAL_SECONDS = 0.02  # between looks at a quiet journal, which cost more than tagging a few documents


class Worker:
    def __init__(
        self,
        settings: ServeSettings,
        cluster: Cluster,
        layout: topics.Layout,
        charter: Charter,
        parser: Parser,
        learner: Learner,
        checkpoints: Checkpoints,
        store: Store | None,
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
        inputs = Inputs(cluster, input_reader, clock, skip_deleted=settings.skip_deleted)
        keeper = Keeper(Join(store, settings.join_window_ms, learner.rules), inputs, clock) if store else None
        self._desk = Desk(layout, inputs, writer, parser, learner, keeper, status, clock)
        self._replica = Replica(settings.journal, charter, journal_reader, learner, checkpoints, store)
        self._membership: Membership | None = None
        self._tenures: dict[int, Tenure] = {}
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
            taking = self._replica.caught_up and not self._stopping and self._burden() < _MOST_BURDEN
            if taking:
                waiting = any(tenure.awaiting_acknowledgement for tenure in self._tenures.values())
                self._desk.work(_BUSY_WAIT if waiting else _IDLE_WAIT)
        except Unavailable as error:
            log.warning("Waiting for Kafka: %s", error)
            self._status.connected = taking = False
        self._deliver()
        if not taking or self._clock.monotonic() >= self._journal_at:
            self._follow_journal(0 if taking else _BUSY_WAIT)
        self._checkpoint()
        self._desk.tidy()
        self._show_state()

    def stop(self) -> None:
        """Take no more input. Rounds must go on until the worker is `drained`."""
        self._stopping = True

    @property
    def drained(self) -> bool:
        return self._stopping and not self._tenures

    def save(self) -> None:
        """Begin the last checkpoint, once drained."""
        if self._replica.worth_saving():
            self._checkpoints.settle()
            self._replica.cut((), Room(self._desk.learner.nbytes))

    def close(self) -> None:
        self._clients.close()

    def _burden(self) -> int:
        return sum(tenure.burden for tenure in self._tenures.values())

    def _survey(self) -> None:
        if self._clock.monotonic() < self._survey_at or self._stopping:
            return
        desk, asked_at = self._desk, milliseconds(self._clock)
        try:
            layout = topics.refresh(self._cluster, desk.layout)
            bounds = self._cluster.bounds([*layout.documents, *layout.feedback, *layout.journal])
        finally:
            self._survey_at = self._clock.monotonic() + _SURVEY_SECONDS
        desk.layout = layout
        desk.inputs.survey(bounds, asked_at)
        self._replica.survey(bounds)
        self._status.connected = True
        self._status.lag = Lag(desk.inputs.lag(layout.documents), desk.inputs.lag(layout.feedback), self._replica.lag())

    def _settle_assignment(self) -> None:
        """Give up what is no longer assigned, once its work is confirmed, and claim what is new."""
        if self._membership is None:
            if not self._replica.caught_up or self._stopping:
                return  # the others keep the partitions while this worker restores
            self._membership = self._cluster.join(self._settings.group, self._settings.documents_topic)
            self._clients.callback(self._membership.close)
        assigned = self._membership.assignment()
        for number, tenure in list(self._tenures.items()):
            if number not in assigned or self._stopping:
                tenure.leaving = True
                self._desk.leave(number)
            if tenure.leaving and tenure.settled:
                self._drop(number)
        if self._replica.caught_up and not self._stopping and self._clock.monotonic() >= self._claim_at:
            new = [each for each in self._desk.layout.documents if each.number in assigned - self._tenures.keys()]
            if new:
                self._claim(new)

    def _claim(self, partitions: list[Partition]) -> None:
        self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS  # should the question fail
        # Asked before the claim is sent, or a later owner's progress could look like a journal that lost records.
        committed = self._cluster.committed(self._settings.group, partitions)
        self._claim_at = now = self._clock.monotonic()
        for partition in partitions:
            journal = self._desk.layout.journal[partition.number]
            self._tenures[partition.number] = Tenure(journal, self._desk.writer, committed.get(partition), now)

    def _drop(self, number: int) -> None:
        self._desk.leave(number)
        del self._tenures[number]

    def _deliver(self) -> None:
        now, counters = self._clock.monotonic(), self._status.counters
        for tenure in self._tenures.values():
            for step in tenure.collect(now):
                counters.predictions += len(step.timestamps)
                counters.dead_letters += step.dead_letters
                if step.timestamps:
                    self._status.latency.add(step.timestamps, self._clock.time())
        if due := [tenure for tenure in self._tenures.values() if tenure.entry_due(now)]:
            self._desk.keep()
            for tenure in due:
                tenure.send_entry(now)

    def _follow_journal(self, timeout: float) -> None:
        was_caught_up, self._journal_at = self._replica.caught_up, self._clock.monotonic() + _JOURNAL_SECONDS
        for number, event in self._replica.read(timeout):
            self._status.heartbeat = self._journal_at = self._clock.monotonic()
            tenure = self._tenures.get(number)
            if tenure is None or tenure.claim is None:
                if isinstance(event, Entry):
                    self._replica.learn(number, event)
                elif tenure and event.token == tenure.token:
                    self._begin(number, tenure)
            elif isinstance(event, Claim):
                self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS
                if tenure.learned_unconfirmed:
                    self._reload(number)
                    return
                self._drop(number)
                self._replica.confirm_cut(number)
            else:
                self._confirm(number, tenure, event)
        if self._replica.caught_up and not was_caught_up:
            self._checkpoint_at = 0
            log.info("Restored from the journal: %d examples learned", self._desk.learner.learned)

    def _begin(self, number: int, tenure: Tenure) -> None:
        cursor, partition = self._replica.cursor(number), self._desk.layout.documents[number]
        progress = cursor.progress or Progress(self._desk.inputs.bounds[partition].start)
        if tenure.committed and tenure.committed > progress.position:
            raise offsets_ahead(self._settings.group, partition, self._settings.journal)
        tenure.begin(cursor, progress)
        self._desk.enter(number, tenure)
        self._publish(number, cursor.progress)  # the last owner may have died before it could
        log.info("Took over %s at offset %d", partition, progress.position)

    def _confirm(self, number: int, tenure: Tenure, entry: Entry) -> None:
        if tenure.confirm():
            self._replica.confirm_cut(number)
        self._publish(number, entry.progress)

    def _publish(self, number: int, progress: Progress | None) -> None:
        """The group's offsets follow the journal, so that the usual tools show lag."""
        if self._membership and progress:
            self._membership.commit({number: progress.position})

    def _reload(self, fenced: int) -> None:
        log.warning("Partition %d was claimed before its work was confirmed: reloading the model", fenced)
        for number in list(self._tenures):
            self._drop(number)
        self._status.state = "restoring"
        self._status.counters.reloads += 1
        self._replica.reload()
        self._survey_at = 0

    def _checkpoint(self) -> None:
        now = self._clock.monotonic()
        if self._replica.saving or now < self._checkpoint_at or self._stopping or not self._replica.worth_saving():
            return
        if (room := self._checkpoints.room(self._desk.learner.nbytes)) is None:
            return
        self._checkpoint_at = now + self._settings.checkpoint_seconds
        unconfirmed = {number: tenure for number, tenure in self._tenures.items() if tenure.learned_unconfirmed}
        for tenure in unconfirmed.values():
            tenure.add(Step(Entry(tenure.progress), cut=True))
        self._replica.cut(unconfirmed, room)

    def _show_state(self) -> None:
        status = self._status
        status.partitions = tuple(sorted(self._desk.tagging))
        ready = self._replica.caught_up and not self._desk.is_restoring()
        status.state = "stopping" if self._stopping else "ready" if ready else "restoring"
