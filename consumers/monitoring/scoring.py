"""Scores served predictions, each in the sample that its labels belong to."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from consumers.join.labels import settle
from consumers.monitoring.alerts import Alerts
from consumers.monitoring.label_mix import Window
from consumers.monitoring.samples import SampleAccuracy
from streamml.data.batch import Partial, Truth
from streamml.evaluation.saved import SAMPLE_TITLES

_AMENDABLE = 2000  # the latest documents, whose score follows further feedback
_ENOUGH = 30  # audited documents, before they displace those that came labelled
_OUTDATED = 200  # documents scored from feedback, with none that came labelled among them


class Verdict(NamedTuple):
    """What a person said about a served prediction."""

    document: Hashable
    served: Sequence[str]
    review: str | None  # as the prediction had it
    truth: Truth  # all that is known by now, after the label rules
    timestamp: int
    first: bool  # the document's first feedback, or its first whole set


class _Scored(NamedTuple):
    sample: str
    row: int  # how many documents the sample had before this one
    true: list[str]


class Scoring(Struct, dict=True):
    samples: dict[str, SampleAccuracy] = {}
    audit_marks: int = 0
    feedback_only: int = 0

    def __post_init__(self) -> None:
        self.samples = {name: self.samples.get(name) or SampleAccuracy(name) for name in SAMPLE_TITLES}
        self._latest: dict[Hashable, _Scored] = {}

    def add_labelled(self, served: Window, truths: Sequence[Truth], alerts: Alerts) -> None:
        """Documents as they were tagged. Those that brought a whole set are scored."""
        sample = self.samples["labelled"]
        chosen, (true, whole) = sample.accuracy.index.sets(served.sets)[0], sample.accuracy.index.sets(truths)
        if whole.any():
            sample.watch(sample.accuracy.add_sets(chosen, true, whole), np.array(served.timestamps)[whole], alerts)
            self.feedback_only = 0

    def add_feedback(self, verdicts: Iterable[Verdict], alerts: Alerts) -> None:
        """A document counts once, with all that reviewers have said of it."""
        new: defaultdict[str, list[tuple[Verdict, list[str]]]] = defaultdict(list)
        amended = []
        for verdict in verdicts:
            if verdict.truth is None or verdict.review == "unsure":  # the model's own picks are the hard ones
                continue
            earlier = self._latest.get(verdict.document)
            true = sorted(settle([list(verdict.served), verdict.truth]).present)  # a correction leaves the rest right
            # Corrections come only where tags are wrong, so they are no random sample even of audited documents.
            name = "audit" if verdict.review == "audit" and not isinstance(verdict.truth, Partial) else "feedback"
            if earlier:
                amended.append((earlier, verdict.served, true))
                self._latest[verdict.document] = earlier._replace(true=true)
            if verdict.first and (not earlier or (name, earlier.sample) == ("audit", "feedback")):
                row = self.samples[name].accuracy.documents + len(new[name])
                self._latest[verdict.document] = _Scored(name, row, true)
                new[name].append((verdict, true))
        for name, pairs in new.items():
            sample = self.samples[name]
            f1 = sample.accuracy.add([verdict.served for verdict, _ in pairs], [true for _, true in pairs])
            sample.watch(f1, np.array([verdict.timestamp for verdict, _ in pairs]), alerts)
        for earlier, served, true in amended:
            self.samples[earlier.sample].accuracy.amend(earlier.row, served, earlier.true, true)
        self.feedback_only += len(new["feedback"])
        if len(self._latest) > 2 * _AMENDABLE:
            self._latest = dict(list(self._latest.items())[-_AMENDABLE:])

    def headline(self, *, auditing: bool) -> SampleAccuracy:
        """The least biased sample that is in use."""
        audit, labelled, feedback = self.samples.values()
        if auditing and audit.accuracy.documents >= _ENOUGH:
            return audit
        if labelled.accuracy.documents and self.feedback_only < _OUTDATED:
            return labelled
        others = (audit, feedback) if auditing else (feedback, audit)
        return next((sample for sample in others if sample.accuracy.documents), others[0])
