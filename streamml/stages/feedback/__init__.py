"""The stage that decides what the others learn from each piece of feedback.

Most rows are ordinary: every stage learns them, a chunk at a time, and this one only watches and keeps a sample. The
rest are not a fair picture of the stream: corrections, bursts of one label, and sets that the evidence is against.
Such a row is tagged first and taught afterwards, alone. The rankers learn what it really says, and rows from the
sample stand in for the rest of the stream: they are replayed to the rankers, and test the decision and the calibrator.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streamml.stages.calibration import Listing
from streamml.stages.contract import NOTHING, PARTIAL, WHOLE_SET, Arrays, Chunk, Context, State
from streamml.stages.feedback import evidence, runs, tuning
from streamml.stages.feedback.corrections import Reviewers
from streamml.stages.feedback.cut import Cut
from streamml.stages.feedback.runs import BURST, CORRECTION, DEEP_IN_BURST, EMPTY_RUN, NEW_LABEL
from streamml.stages.feedback.sample import Freshness, Sample, offer_directly, scramble


class Learners(NamedTuple):
    """The kind of labels that each part of the model is shown for a row. From PARTIAL a decision only notes labels."""

    rankers: int = NOTHING
    decision: int = NOTHING
    calibrator: int = NOTHING
    replay: bool = False  # then the rankers that need no replays are shown NOTHING


class Answer(NamedTuple):
    scores: np.ndarray
    margins: np.ndarray
    listing: Listing

    @property
    def listed(self) -> list[int]:
        """The first row's best labels."""
        listed: list[int] = self.listing.labels[: self.listing.starts.item(1)].tolist()
        return listed

    @property
    def served(self) -> list[int]:
        """Those of them that were chosen."""
        return self.listed[: self.listing.chosen.item(0)]


Run = Callable[[Chunk, Learners], Answer]
"""Tags a chunk of one row, and then lets some parts of the model learn it."""

_EVERYONE = Learners(WHOLE_SET, WHOLE_SET, WHOLE_SET)
_WARY, _REVIEWED, _BURST_ROWS, _DRAWS, _TOTALS = range(5)


def _add_known_labels(arrays: Arrays) -> Arrays:
    """Revision 1 did not count the known labels, so none is new. It kept its test of additions in three totals."""
    changed = {name: np.insert(arrays[name], 3, 2**31 - 1) for name in arrays if name.endswith("_places")}
    if (old := arrays.get("evidence")) is not None:  # a file of format 1 has only the sample
        suspicion, sized, usual = old[3:6]
        test = suspicion > tuning.DISGUISE, usual, sized, 2**31, usual, suspicion
        changed["evidence"] = np.r_[old[:3], old[6:11], test, old[11:]]
    return {**arrays, **changed}


class Feedback(State):
    migrations = (_add_known_labels,)

    def __init__(self, context: Context, decision_learns: bool) -> None:
        self._held_out_share = tuning.HELD_OUT * decision_learns
        self._aims_at_f1, budget = context.objective == "f1", context.budget
        self._runs, self._evidence = runs.start(budget // 16), np.zeros(evidence.SIZE)
        self._sample = Sample.with_room(tuning.SAMPLE_ROWS, budget * 11 // 16)
        self._held_out = Sample.with_room(tuning.HELD_OUT_ROWS, budget // 4)
        self._reviewers, self._freshness, self.cut = Reviewers(), Freshness(), Cut()
        self._totals = np.zeros(_TOTALS).data

    @property
    def wary(self) -> bool:
        """Whether every labelled row must go alone, whatever its mark."""
        return self._totals[_WARY] > 0

    def mark(self, targets: Sequence[np.ndarray], marks: np.ndarray) -> int:
        """Take the label columns of the next rows, fill `marks`, and return the last."""
        kinds, starts, labels, known = targets
        return runs.mark_rows(self._runs, kinds, starts, labels, known, marks)

    def watch(self, chunk: Chunk, answer: Answer) -> None:
        """Take ordinary rows that every stage has just learned."""
        evidence.weigh_rows(self._evidence, self._sample, chunk, *answer, True)

    def review(self, calibrated: int) -> bool:
        """Act on the evidence. That is done only after marked rows, so that it never matters where chunks end.

        Return whether the decision and the calibrator have learned little but false sets, and must start afresh.
        They have `calibrated` on so many sets, which in a migrated model is more than this stage has seen.
        """
        totals, state = self._totals, self._evidence
        misled = evidence.disguised_from_the_start(state) and not totals[_WARY] and calibrated < tuning.RECENT
        if misled:
            self._sample.places[:] = self.cut.array[:] = 0
        totals[_WARY] = evidence.additions_in_disguise(state) or evidence.empties_are_false(state)
        self._relax(state[evidence.TRUSTED] - totals[_REVIEWED])
        totals[_REVIEWED] = state[evidence.TRUSTED]
        return misled

    def teach(self, row: Chunk, mark: int, answer: Answer, run: Run) -> None:
        """Teach a row that has been tagged alone, and that nothing has learned yet."""
        state, labels = self._evidence, _labels(row)
        if mark & CORRECTION:
            add, remove = [label for label in labels if label >= 0], [~label for label in labels if label < 0]
            self._teach_correction(row, add, remove, mark, answer, run)
        elif not labels and (mark & EMPTY_RUN or evidence.empties_are_false(state)):
            evidence.weigh_rows(state, self._sample, row, *answer, False)
            if mark & EMPTY_RUN and not evidence.run_of_empties_is_false(state):
                self._teach_burst(row, mark, run)
        elif labels and evidence.additions_in_disguise(state):
            evidence.weigh_rows(state, self._sample, row, *answer, False)
            self._teach_disguised(row, mark, answer, run)
        elif mark & BURST:
            self._teach_burst(row, mark, run)
        else:
            self.watch(row, run(row, _EVERYONE))
            if mark & NEW_LABEL:
                self._replay(row, labels, mark, run)

    def _teach_disguised(self, row: Chunk, mark: int, answer: Answer, run: Run) -> None:
        """Teach a set as additions. One too small to hold old tags is true, but no fair sample of the stream."""
        labels, served = _labels(row), answer.served
        if len(labels) > min(len(served), evidence.usual_size(self._evidence)) or labels == sorted(served):
            self._teach_correction(row, [label for label in labels if label not in served], [], mark, answer, run)
        else:
            run(row._replace(fair=False), Learners(WHOLE_SET))

    def _teach_burst(self, row: Chunk, mark: int, run: Run) -> None:
        """The rankers learn it among past rows. Where bursts are much of the stream, tests teach the decision."""
        self._totals[_BURST_ROWS] += 1
        if mark & DEEP_IN_BURST and self._chance(self._held_out_share) and offer_directly(self._held_out, row, 0):
            return
        share = self._totals[_BURST_ROWS] / (self._totals[_BURST_ROWS] + self._evidence[evidence.TRUSTED])
        run(row._replace(fair=False), Learners(WHOLE_SET))
        run(row._replace(fair=bool(share > tuning.MOSTLY_BURSTS)), Learners(decision=PARTIAL))
        self._replay(row, _labels(row), mark, run, max(share, tuning.DEEPEST_SHARE) if mark & DEEP_IN_BURST else 1)
        offer_directly(self._sample, row, 0)
        if self._held_out.size and self._sample.size and self._chance(tuning.TESTS * share):
            unseen = self._chance(share)
            test = (self._held_out if unseen else self._sample).draw(self._luck(), row, thinned=not unseen)
            run(test, Learners(NOTHING, WHOLE_SET, WHOLE_SET))

    def _replay(self, row: Chunk, taught: list[int], mark: int, run: Run, share: float = 1) -> None:
        """Teach the rankers past rows again, until those do not wrongly get the labels just taught.

        A new label must not even be listed for them, since the decision is about to favour it.
        """
        clear, needed = 0, tuning.CLEAR_REPLAYS
        if mark & NEW_LABEL:  # which has the highest id
            taught, needed = sorted(taught)[-1:], tuning.CLEAR_OF_NEW_LABEL
        for replays in range(1, min(self._sample.size, tuning.MOST_REPLAYS) + 1):
            past = self._sample.draw(self._luck(), row)
            answer = run(past, Learners(WHOLE_SET, replay=True))
            claimed = set(answer.listed if mark & NEW_LABEL else answer.served).intersection(taught)
            clear = 0 if claimed.difference(_labels(past)) else clear + 1
            if replays >= tuning.REPLAYS / share**0.5 and clear >= needed:
                return

    def _teach_correction(
        self, row: Chunk, add: list[int], remove: list[int], mark: int, answer: Answer, run: Run
    ) -> None:
        if not add and not remove:
            return
        reviewers, served = self._reviewers, answer.served
        margins = answer.margins[0, : row.known[0]]
        relevant, irrelevant = reviewers.complete(add, remove, served, margins, self._sample.known)
        completed, whole = _relabelled(row, relevant, irrelevant or []), irrelevant is None and not mark & BURST
        if whole:
            # Where most answers are right and never come back, the wrong ones would make the scores too timid.
            all_right = float(answer.listing.probabilities[: len(served)].prod()) if served else 0.0
            run(completed, Learners(WHOLE_SET, WHOLE_SET, WHOLE_SET * self._chance(1 - all_right)))
            self._relax(1)
        else:
            calibrates = not reviewers.add and not reviewers.late and self._chance(tuning.CALIBRATING_REMOVALS)
            run(completed, Learners(WHOLE_SET if irrelevant is None else PARTIAL, NOTHING, WHOLE_SET * calibrates))
            if add:  # the decision must know how common the labels are, and above all that they are in use
                run(_relabelled(row, add, [])._replace(fair=not mark & BURST), Learners(decision=PARTIAL))
        if mark & (BURST | NEW_LABEL):
            self._replay(row, add, mark, run)
        elif reviewers.late and self._sample.size:
            run(self._sample.draw(self._luck(), row, apart=True), Learners(WHOLE_SET, replay=True))
        if whole or (self._sample.size < tuning.SEED_ROWS and reviewers.add):
            offer_directly(self._sample, _relabelled(row, relevant, []), 0)
        if self._sample.size:
            self._test(row, run, teaches_decision=reviewers.add and not mark & BURST)

    def _test(self, row: Chunk, run: Run, teaches_decision: bool) -> None:
        """Tag a thinned row. Move the cut, so that such rows get about as many tags as they have labels."""
        reviewers, known = self._reviewers, min(self._sample.known, row.known.item(1))
        test = self._sample.draw(self._luck(), row, thinned=True, apart=reviewers.late)
        answer, labels = run(test, Learners()), set(_labels(test))
        if labels:
            self._freshness.add(answer.scores[0, 0, :known].argmax() in labels)
        # Rows that came from additions alone lack the labels that were served.
        complete = reviewers.remove or self._evidence[evidence.TRUSTED] >= tuning.SEED_ROWS
        served = set(np.flatnonzero(answer.margins[0, : test.known[0]] > 0).tolist())
        # While reviewers keep adding labels that are newer than the sample, those may be right for its rows too.
        excuses = complete and self._chance(tuning.EXCUSES * reviewers.adding_new)
        judged = {label for label in served if label < known} if excuses else served
        if self._aims_at_f1:
            lack = len(labels - judged) - len(judged - labels) * (self._cost_of_wrong_tag() if complete else 1)
        else:
            lack = min(evidence.tags_per_label(self._evidence), 1) * len(labels) - len(judged)
        self.cut.hold(answer.margins[0, answer.listed], len(labels), lack)
        if not (excuses and max(answer.listed, default=0) >= known) and self._chance(tuning.TEACHING_TESTS):
            teaches_decision = teaches_decision and complete and not self._freshness.lost
            run(test, Learners(NOTHING, WHOLE_SET * teaches_decision, WHOLE_SET))

    def _cost_of_wrong_tag(self) -> float:
        hardness = evidence.accuracy(self._evidence) / max(self._freshness.usual_hits, 1e-3)
        cost = tuning.WRONG_UNDER_ADDING if self._reviewers.add else tuning.WRONG_UNDER_REMOVING
        return cost * min(max(hardness, tuning.LEAST_HARDNESS), 1)

    def _relax(self, examples: float) -> None:
        """So many whole sets have taught the decision, and been offered to the sample."""
        self.cut.relax(examples)
        self._freshness.renew(examples)

    def _luck(self) -> int:
        self._totals[_DRAWS] += 1
        return int(scramble(int(self._totals[_DRAWS]) << 20))

    def _chance(self, probability: float) -> bool:
        return bool(self._luck() < probability * 2**62)

    def _stores(self) -> Arrays:
        samples = {"sample": self._sample, "held_out": self._held_out}
        stores = {f"{name}_{part}": array for name, own in samples.items() for part, array in own._asdict().items()}
        return stores | {
            "evidence": self._evidence,
            "reviewers": self._reviewers.array,
            "cut": self.cut.array,
            "freshness": self._freshness.array,
            "runs": self._runs,
            "totals": np.asarray(self._totals),
        }

    def arrays(self) -> Arrays:
        samples = {"sample": self._sample, "held_out": self._held_out}
        used = {f"{name}_{part}": array for name, own in samples.items() for part, array in own.arrays().items()}
        return {**self._stores(), **used, "runs": runs.used(self._runs)}

    def restore(self, arrays: Arrays) -> None:
        stores = self._stores()
        for name, stored in arrays.items():
            stores[name][: len(stored)] = stored


def _labels(row: Chunk) -> list[int]:
    labels: list[int] = row.labels[row.label_starts[0] : row.label_starts[1]].tolist()
    return labels


def _relabelled(row: Chunk, relevant: list[int], irrelevant: list[int]) -> Chunk:
    labels = np.array([*sorted(relevant), *sorted(~label for label in irrelevant)], np.int32)
    return row._replace(label_starts=np.array([0, len(labels)]), labels=labels, fair=False)
