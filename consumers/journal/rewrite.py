"""The copy that a rebuild makes of a journal."""

from collections import defaultdict
from collections.abc import Callable

from consumers.journal.erasure import erasure, is_erasure
from consumers.journal.exclusions import Exclusions
from consumers.journal.format import NO_CLAIM, PART_BYTES, Entry, Frame, Kind, Progress
from consumers.journal.topic import JournalTopic
from consumers.topics.document_columns import DocumentColumns
from streamml.model import Model


class Rewrite:
    """Entries are merged as they are copied, so empty ones vanish. The model learns them, to prove that they fit."""

    def __init__(self, target: JournalTopic, exclusions: Exclusions, model: Model, *, same_input: bool) -> None:
        self._target, self._exclusions, self._model, self._same_input = target, exclusions, model, same_input
        self._drafts: dict[int, Entry] = defaultdict(lambda: Entry(None))
        self._sequences: dict[int, int] = defaultdict(int)
        self._progress: dict[int, Progress] = {}
        self._erased: dict[int, set[int]] = defaultdict(set)

    def extend(self, source: JournalTopic) -> None:
        for number, entry in source.entries():
            self._add(number, entry)
            if self._drafts[number].nbytes > PART_BYTES // 2:
                self._write(number)
        for number in list(self._drafts):
            self._write(number)

    def finish(self, resume: Callable[[int, Progress], Progress | None]) -> None:
        """`resume` is given each partition's progress, and says where the group goes on; None is the beginning."""
        for number, reached in self._progress.items():
            if progress := resume(number, reached):
                waiting = [offset for offset in sorted(self._erased[number]) if offset >= (progress.floor or 0)]
                self._drafts[number] = Entry(progress, matches=list(map(erasure, waiting)))
                self._write(number)
        self._target.append(0, [Frame(Kind.CLAIM, b"")])  # tells workers that the copy is whole

    def _add(self, number: int, entry: Entry) -> None:
        rows, draft, erased = DocumentColumns.unpack(entry.blocks), self._drafts[number], self._erased[number]
        if entry.progress and draft.blocks and not draft.progress and self._same_input:
            self._write(number)  # examples of the present input are not merged with those of an earlier one
            draft = self._drafts[number]
        if kept := self._exclusions.examples(rows):
            self._model.learn(kept.batch())
            draft.blocks += kept.packed()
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
        frames = list(self._drafts.pop(number).frames(NO_CLAIM, self._sequences[number]))
        self._sequences[number] += len(frames)
        self._target.append(number, frames)
