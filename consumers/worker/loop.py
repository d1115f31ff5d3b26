"""The worker's core: claims partitions, follows the journal and commits to it, one round at a time.

It owns no socket, file, thread or clock. All are handed in, so the simulation runs this same code.
"""

import logging
import math
from contextlib import ExitStack, closing
from typing import NamedTuple

from consumers.clock import CautiousClock, Clock
from consumers.errors import RegistryUnavailable, offsets_ahead
from consumers.join.base import Join
from consumers.join.matching import Matcher
from consumers.join.store import JoinStore
from consumers.join.windowed import WindowedJoin
from consumers.journal.format import Entry, Handover, Kind, Progress
from consumers.journal.manifest import Manifest
from consumers.journal.topic import damaged, outgoing
from consumers.journal.validity import Claim
from consumers.kafka.port import Cluster, Membership, Partition, Unavailable
from consumers.replica.checkpointer import Checkpointer, CheckpointFiles
from consumers.replica.replica import Follower, Replica
from consumers.replica.served_model import ServedModel
from consumers.replica.successor import NewModel, Successor
from consumers.rows.table import RowTable
from consumers.settings import ServeSettings
from consumers.topics.output import PredictionOutput
from consumers.topics.parsing import Decoder
from consumers.topics.reader import InputReader, Prepare, recreated
from consumers.topics.setup import TopicPartitions
from consumers.topics.survey import Surveyor
from consumers.worker.owned_partition import BatchResult, OwnedPartition
from consumers.worker.partition_state import READING, Event, PartitionState
from consumers.worker.processor import Processor
from consumers.worker.status import Lag, Status, Unsent
from streamml.model.file import Snapshot

log = logging.getLogger(__name__)

_SHOWN_SECONDS = 3600  # for which the dashboard shows a document while the join is off
_RECLAIM_SECONDS = 2.0  # time for the group to tell a fenced worker that it has lost the partition
_REGISTRY_SECONDS = 2.0  # between questions to a schema registry that is down
_HANDOVER_SECONDS = 10  # after a seal, for which a worker still counts as ready
_MAX_UNCONFIRMED_BYTES = 8 << 20
_HELD_WAIT, _BUSY_WAIT, _IDLE_WAIT = 0.002, 0.005, 0.05  # librdkafka would round 0.001 down to no wait
_JOURNAL_SECONDS = 0.02  # between looks at a quiet journal, which cost more than tagging a few documents


class WorkerParts(NamedTuple):
    """What the shell, or the simulation, hands to a worker."""

    decoder: Decoder
    output: PredictionOutput
    files: CheckpointFiles
    store: JoinStore | None  # None turns the join off
    status: Status
    clock: Clock
    new_model: NewModel
    prepare: Prepare = lambda batches: None
    rows: RowTable | None = None  # with `--envelope debezium`


class Worker:
    def __init__(
        self,
        settings: ServeSettings,
        cluster: Cluster,
        topics: TopicPartitions,
        manifest: Manifest,
        served_model: ServedModel,
        parts: WorkerParts,
    ) -> None:
        """Raises `Unavailable`."""
        self._settings, self._cluster, self._status, self._clock = settings, cluster, parts.status, parts.clock
        self._rows, self._new_model = parts.rows, parts.new_model
        followers: list[Follower] = [each for each in (parts.rows, parts.store) if each]
        with ExitStack() as stack:
            input_reader = stack.enter_context(closing(cluster.reader()))
            self._replica = Replica(topics.journal[0].topic, manifest, cluster.reader(), served_model, followers)
            stack.callback(lambda: self._replica.close())  # whichever it is by then
            self._writer = stack.enter_context(closing(cluster.writer()))
            self._clients = stack.pop_all()
        cautious_clock = CautiousClock(parts.clock, trust_after=settings.join_window_ms / 1000)
        self._inputs = InputReader(
            cluster, input_reader, cautious_clock, parts.prepare, skip_deleted=settings.skip_deleted
        )
        self._join = Join()
        if parts.store:
            matcher = Matcher(parts.store, settings.join_window_ms, lambda: served_model.rules)
            self._join = WindowedJoin(matcher, self._inputs, parts.clock)
        self._processor = Processor(
            topics,
            self._inputs,
            parts.decoder,
            served_model,
            self._join,
            parts.output,
            self._writer,
            parts.status,
            parts.clock,
            settings.review_topic,
        )
        self._checkpointer = Checkpointer(parts.files, self._replica, settings.checkpoint_seconds, parts.clock)
        self._membership: Membership | None = None
        self._owned: dict[int, OwnedPartition] = {}
        self._successor: Successor | None = None
        self._stopping = False
        self._surveyor = Surveyor(cluster, parts.clock)
        self._claim_at = self._journal_at = self._registry_at = 0.0

    def start(self, checkpoint: Snapshot | None) -> None:
        self._checkpointer.restore(checkpoint)

    def run_round(self) -> None:
        """Waits for records, briefly, when there is nothing else to do."""
        self._status.heartbeat = self._clock.monotonic()
        try:
            self._survey()
            self._follow_assignment()
            took_input = self._take_input()
        except Unavailable as error:
            log.warning("Waiting for Kafka: %s", error)
            self._status.note_outage(error)
            took_input = False
        self._commit(may_wait=not took_input)
        self._follow_rebuild()
        self._join.maintain()
        self._show_state()

    def stop(self) -> None:
        """Take no more input. Rounds must go on until the worker is `drained`."""
        self._stopping = True

    @property
    def drained(self) -> bool:
        return self._stopping and not self._owned

    def save(self) -> None:
        """Begin the last checkpoint, once drained."""
        self._checkpointer.finish()

    def close(self) -> None:
        self._drop_successor()
        self._clients.close()

    @property
    def _is_active(self) -> bool:
        return not self._stopping and not self._replica.sealed

    def _survey(self) -> None:
        if not self._is_active or (survey := self._surveyor.poll(self._processor.topics, self._known_ends)) is None:
            return
        for partition, end in survey.short.items():
            raise damaged(partition, end - 1) if partition.topic == self._replica.topic else recreated(partition)
        inputs = self._inputs
        self._processor.topics = topics = survey.topics
        inputs.survey(survey.bounds, survey.asked_at_ms)
        self._replica.survey(survey.bounds)
        self._status.note_contact(self._clock.time())
        self._status.recent.forget_texts(self._clock.time() - (self._settings.join_window_ms / 1000 or _SHOWN_SECONDS))
        self._status.lag = Lag(inputs.lag(topics.documents), inputs.lag(topics.feedback), self._replica.lag())

    def _known_ends(self) -> dict[Partition, int]:
        """How far the journal and the inputs must reach, by what has been read from them."""
        learned = self._replica.learned_to().items()
        return {Partition(self._replica.topic, number): at.offset for number, at in learned} | self._inputs.expected()

    def _follow_assignment(self) -> None:
        """Give up what is no longer assigned, once its work is confirmed, and claim what is new."""
        may_claim = self._replica.caught_up and self._is_active
        if self._membership is None:
            if not may_claim:
                return  # the others keep the partitions while this worker restores
            self._membership = self._cluster.join(self._settings.group, self._settings.documents_topic)
            self._clients.callback(self._membership.close)
        assigned = self._membership.assignment()
        for owned in list(self._owned.values()):
            if owned.number not in assigned or self._stopping:
                self._give_up(owned, Event.REVOKED)
            if owned.state is PartitionState.DRAINING and owned.all_confirmed:
                self._give_up(owned, Event.DRAINED)
        if may_claim and self._clock.monotonic() >= self._claim_at and (new := assigned - self._owned.keys()):
            topics = self._processor.topics
            self._claim([each for each in topics.documents[: len(topics.journal)] if each.number in new])

    def _claim(self, partitions: list[Partition]) -> None:
        if not partitions:
            return  # the group knows of one that the next survey will find
        self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS  # should the question fail
        # Asked before the claim is sent, or a later owner's progress could look like a journal that lost records.
        committed = self._cluster.committed(self._settings.group, partitions)
        self._claim_at = now = self._clock.monotonic()
        window = self._settings.join_window_ms / 1000
        for partition in partitions:
            journal = self._processor.topics.journal[partition.number]
            self._owned[partition.number] = OwnedPartition(journal, self._writer, committed.get(partition), window, now)

    def _give_up(self, owned: OwnedPartition, event: Event) -> None:
        owned.move(event)
        self._inputs.stop(self._processor.topics.documents[owned.number])
        if owned.state is PartitionState.RELEASED:
            del self._owned[owned.number]

    def _give_up_all(self) -> None:
        for owned in list(self._owned.values()):
            self._give_up(owned, Event.FENCED)

    def _take_input(self) -> bool:
        unconfirmed = sum(owned.unconfirmed_bytes for owned in self._owned.values())
        if not self._replica.caught_up or not self._is_active or unconfirmed >= _MAX_UNCONFIRMED_BYTES:
            return False
        if self._clock.monotonic() < self._registry_at:
            return False
        busy = self._successor or any(owned.awaiting_acknowledgement for owned in self._owned.values())
        reading = {number: owned for number, owned in self._owned.items() if owned.state in READING}
        wait = _HELD_WAIT if self._writer.is_holding() else _BUSY_WAIT if busy else _IDLE_WAIT
        try:
            self._processor.take_input(reading, wait)
        except RegistryUnavailable as error:
            log.warning("Waiting for the schema registry: %s", error)
            self._status.registry_problem, self._registry_at = str(error), self._clock.monotonic() + _REGISTRY_SECONDS
            return False
        self._status.registry_problem = None
        return True

    def _commit(self, *, may_wait: bool) -> None:
        """The commit order. No step waits for Kafka, so each batch passes through them over several rounds."""
        now = self._clock.monotonic()
        # 1. Kafka acknowledges a batch's predictions and dead letters. Only then does it join the next entry.
        for owned in self._owned.values():
            for batch in owned.collect(now):
                self._status.note_acknowledged(self._clock.time(), batch.timestamps, batch.dead_letters)
        if due := [owned for owned in self._owned.values() if owned.entry_due(now)]:
            # 2. The predictions that were served go to disk, before the journal says that their documents are done.
            self._replica.commit_followers()
            # 3. The entry is sent, with the examples and the input positions.
            for owned in due:
                owned.send_entry(now)
        # 4. It is read back under this worker's claim. That is the commit.
        if may_wait or now >= self._journal_at:
            for number, entry in self._read_journal(_BUSY_WAIT if may_wait else 0):
                # 5. The group's offsets follow.
                self._publish(number, entry.progress)
        # 6. A copy of the model is written once all its examples have passed step 4.
        if not self._stopping and not self._successor and self._checkpointer.is_due():  # or there would be three models
            unconfirmed = {number: owned for number, owned in self._owned.items() if owned.learned_unconfirmed}
            if self._checkpointer.begin(unconfirmed):
                for owned in unconfirmed.values():
                    owned.add(BatchResult(Entry(owned.progress), checkpoint=True))

    def _read_journal(self, timeout: float) -> list[tuple[int, Entry]]:
        """Learn the other workers' entries and act on claims. Returns this worker's entries that came back."""
        was_caught_up, self._journal_at = self._replica.caught_up, self._clock.monotonic() + _JOURNAL_SECONDS
        confirmed = []
        for number, event in self._replica.read(timeout):
            self._status.heartbeat = self._journal_at = self._clock.monotonic()
            owned = self._owned.get(number)
            if isinstance(event, Handover):
                self._take_handover(event)
            elif owned is None or owned.state is PartitionState.CLAIMING:
                if isinstance(event, Entry):
                    self._replica.learn(number, event, self._join.outcomes)
                elif owned and event.token == owned.token:
                    self._begin(owned)
            elif isinstance(event, Claim):
                self._claim_at = self._clock.monotonic() + _RECLAIM_SECONDS
                if owned.learned_unconfirmed:
                    self._reload(number)
                    break
                self._give_up(owned, Event.FENCED)
                self._checkpointer.confirm(number)
            else:
                confirmed.append((number, event))
                if owned.confirm():
                    self._checkpointer.confirm(number)
        if self._replica.caught_up and not was_caught_up:
            self._checkpointer.hurry()
            log.info("Restored from the journal: %d examples learned", self._replica.served_model.learned)
        return confirmed

    def _begin(self, owned: OwnedPartition) -> None:
        cursor, partition = self._replica.cursor(owned.number), self._processor.topics.documents[owned.number]
        progress = cursor.progress or Progress(self._inputs.bounds[partition].start)
        unread = self._replica.manifest.ancestors and not cursor.progress  # so any offset is the old journal's
        if owned.committed and owned.committed > progress.position and not unread:
            raise offsets_ahead(self._settings.group, partition, self._replica.topic)
        if self._rows:
            self._rows.enter(owned.number)
        owned.begin(cursor, self._join.enter(owned.number, progress))
        # The last owner may have died before it could publish.
        self._publish(owned.number, progress if unread else cursor.progress)
        log.info("Took over %s at offset %d", partition, progress.position)

    def _publish(self, number: int, progress: Progress | None) -> None:
        """The group's offsets decide nothing. They follow the journal so that the usual tools show lag, and name it."""
        if self._membership and progress:
            self._membership.commit({number: progress.position}, note=self._replica.topic)

    def _reload(self, fenced: int) -> None:
        log.warning("Partition %d was claimed before its work was confirmed: reloading the model", fenced)
        self._give_up_all()
        self._status.state = "restoring"
        self._status.counters.reloads += 1
        self._checkpointer.reload()
        self._surveyor.hurry()

    def _take_handover(self, handover: Handover) -> None:
        if handover.kind is Kind.HOLD or (handover.kind is Kind.NOTICE and not self._replica.caught_up):
            return
        if not self._successor or self._successor.journal != handover.journal:
            self._drop_successor()
            self._successor = Successor(handover, self._replica, self._cluster, self._new_model, self._clock)
        self._successor.heard_at = self._clock.monotonic()
        if handover.kind is Kind.SEAL:
            self._give_up_all()  # the new journal says where to go on
        elif self._successor.problem or not self._successor.is_ready:
            hold = handover._replace(kind=Kind.HOLD, problem=self._successor.problem)
            self._writer.send(outgoing(self._processor.topics.journal[0], [hold.frame()]))

    def _follow_rebuild(self) -> None:
        if (successor := self._successor) is None or self._stopping:
            return
        successor.advance()
        if successor.is_abandoned:
            log.warning("The rebuild into %s has gone silent: staying with the present journal", successor.topic)
            self._drop_successor()
        elif new := successor.finished():
            new.take_over(self._replica)
            self._replica, self._successor = new, None
            self._checkpointer.start_afresh(new)
            self._processor.topics = self._processor.topics._replace(journal=sorted(successor.bounds))
            self._surveyor, self._claim_at = Surveyor(self._cluster, self._clock), 0
            self._status.recent.forget_texts(math.inf)  # the rebuild may have erased them
            log.info("Restored from the new journal %s: %d examples learned", new.topic, new.served_model.learned)
            if successor.next_seal:
                self._take_handover(successor.next_seal)

    def _drop_successor(self) -> None:
        if self._successor:
            self._successor.close()
            self._successor = None

    def _show_state(self) -> None:
        owned = self._owned.values()
        unsent = [each.unsent(self._clock.monotonic()) for each in owned] or [Unsent()]
        self._status.unsent = Unsent(sum(each.predictions for each in unsent), max(each.seconds for each in unsent))
        self._status.partitions = tuple(sorted(each.number for each in owned if each.state is PartitionState.TAGGING))
        waited = self._clock.monotonic() - self._successor.heard_at if self._successor and self._replica.sealed else 0
        restoring = (
            not self._replica.caught_up
            or waited > _HANDOVER_SECONDS
            or any(
                each.state is PartitionState.RESTORING and self._join.is_restoring(each.number, each.progress)
                for each in owned
            )
        )
        self._status.state = "stopping" if self._stopping else "restoring" if restoring else "ready"
