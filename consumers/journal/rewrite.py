"""Copies a journal to a new topic, and moves the group over to it.

The old journal is sealed only after a model has learned the copy, so a rebuild that cannot work changes nothing. The
seal fences every worker, and what they wrote before it is copied too: the group need not be stopped first.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import takewhile

from consumers.errors import Halt
from consumers.journal.erasure import erasure, is_erasure
from consumers.journal.exclusions import Exclusions
from consumers.journal.format import NO_CLAIM, PART_BYTES, Entry, Frame, Handover, Kind, Progress
from consumers.journal.topic import JournalTopic, patiently
from consumers.topics.document_columns import DocumentColumns
from consumers.topics.setup import prepare_journal

log = logging.getLogger(__name__)

_NOTICE_SECONDS = 0.5
_QUIET_NOTICES = 6  # in a row without a hold; a worker that needs more time answers each notice with one
_LEAST_WAIT_SECONDS, _WAIT_PER_COPY = 300, 20  # before the seal goes ahead despite holds

Resume = Callable[[int, Progress], Progress | None]
"""Is given each partition's progress, and says where the group goes on; None is the beginning."""


class Rewrite:
    """Entries are merged as they are copied, so empty ones vanish."""

    def __init__(
        self,
        source: JournalTopic,
        target: JournalTopic,
        exclusions: Exclusions,
        learn: Callable[[DocumentColumns], object],
        restart: Resume | None = None,
    ) -> None:
        """Without `restart`, the group goes on from the same input positions."""
        self._source, self._target, self._exclusions, self._learn = source, target, exclusions, learn
        self._restart, self._same_input = restart, restart is None
        self._drafts: dict[int, Entry] = defaultdict(lambda: Entry(None))
        self._sequences: dict[int, int] = defaultdict(int)
        self._progress: dict[int, Progress] = {}
        self._erased: dict[int, set[int]] = defaultdict(set)
        self._partitions = 0
        self.review_topics: set[str] = set()

    def run(self, journal: str, *, with_notice: bool) -> None:
        """`journal` is the id in the new manifest."""
        seal = Handover(Kind.SEAL, self._target.name, journal)
        began, self._partitions = time.monotonic(), len(patiently(self._target.partitions))
        self._copy()
        if with_notice:
            longest = max(_LEAST_WAIT_SECONDS, _WAIT_PER_COPY * (time.monotonic() - began))
            self._wait_for_workers(seal._replace(kind=Kind.NOTICE), longest)
        try:
            self._seal(seal)
            self._finish()
        except BaseException:
            log.error("The rebuild stopped in its last step, so the workers may stop too. Run the same command again")
            raise

    def _copy(self) -> None:
        """All that is new in the old journal."""
        for number, entry in self._source.entries():
            self._add(number, entry)
            if self._drafts[number].nbytes > PART_BYTES // 2:
                self._write(number)
        for number in list(self._drafts):
            self._write(number)
        self._check_for_rival()

    def _check_for_rival(self) -> None:
        """The group follows the first seal, unless that rebuild died and its topic was deleted."""
        seals, ours = self._source.sealed.get(0, ()), self._target.name
        for rival in takewhile(lambda topic: topic != ours, seals):
            if patiently(partial(self._source.cluster.partitions, rival)):
                raise Halt(
                    f"another rebuild has moved the group to {rival} meanwhile, without these changes: delete the "
                    f"topic {ours}, and run this one again"
                )

    def _wait_for_workers(self, notice: Handover, longest: float) -> None:
        """Let running workers learn the copy beside their present model, so that the seal hardly interrupts them."""
        log.info("Copied %s examples. Waiting for any workers to learn them", f"{self._exclusions.kept:,}")
        deadline, unanswered = time.monotonic() + longest, 0
        while unanswered < _QUIET_NOTICES and time.monotonic() < deadline:
            self._source.holds.clear()
            self._source.append([0], [notice.frame()])
            time.sleep(_NOTICE_SECONDS)
            self._copy()
            for hold in self._source.holds:
                if hold.journal == notice.journal and hold.problem:
                    raise Halt(
                        f"a running worker cannot follow this rebuild: {hold.problem}. Mend that or stop the workers, "
                        f"and rebuild again. The group is unchanged, and the topic {notice.topic} can be deleted"
                    )
            unanswered = 0 if self._source.holds else unanswered + 1

    def _seal(self, seal: Handover) -> None:
        """Partitions may be added meanwhile."""
        source = self._source
        unsealed = [partition.number for partition in patiently(source.partitions)]
        while unsealed:
            source.append(unsealed, [seal.frame()])
            self._copy()
            unsealed = [each.number for each in patiently(source.partitions) if each.number not in source.sealed]

    def _finish(self) -> None:
        for number, reached in self._progress.items():
            progress = self._restart(number, reached) if self._restart else reached
            waiting = [
                offset for offset in sorted(self._erased[number]) if progress and offset >= (progress.floor or 0)
            ]
            if waiting or (progress and self._restart):
                self._drafts[number] = Entry(progress, matches=list(map(erasure, waiting)))
                self._write(number)
        self._target.append([0], [Frame(Kind.CLAIM, b"")])  # tells workers that the copy is whole

    def _add(self, number: int, entry: Entry) -> None:
        rows, draft, erased = DocumentColumns.unpack(entry.blocks), self._drafts[number], self._erased[number]
        if entry.progress and draft.blocks and not draft.progress and self._same_input:
            self._write(number)  # examples of the present input are not merged with those of an earlier one
            draft = self._drafts[number]
        if kept := self._exclusions.examples(rows):
            self._learn(kept)
            draft.blocks += kept.packed()
        if entry.review_topic:
            draft.review_topic = entry.review_topic
            self.review_topics.add(entry.review_topic)
        draft.rows += self._exclusions.table_rows(entry.rows)
        erased.update(self._exclusions.named(rows), (match.document for match in entry.matches if is_erasure(match)))
        if self._same_input:
            draft.progress = entry.progress
            # Feedback that is left out stays matched, or it would become a dead letter.
            draft.matches += [
                match._replace(truth=None)
                if match.document in erased or self._exclusions.spans(match.timestamp)
                else match
                for match in entry.matches
                if not is_erasure(match)
            ]
        if entry.progress:
            self._progress[number] = entry.progress
        else:  # from before the input was restarted, so its offsets may now be other documents'
            erased.clear()

    def _write(self, number: int) -> None:
        if number >= self._partitions:  # the group may have grown since the topic was made
            self._partitions = len(
                patiently(lambda: prepare_journal(self._target.cluster, self._target.name, number + 1))
            )
        frames = list(self._drafts.pop(number).frames(NO_CLAIM, self._sequences[number]))
        self._sequences[number] += len(frames)
        self._target.append([number], frames)
