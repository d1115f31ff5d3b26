"""All the live figures of one worker. They outlast its model, which a crash or a rebuild takes back."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from consumers.join.matching import Outcome
from consumers.monitoring.alerts import Alerts
from consumers.monitoring.label_mix import LabelMix, Window
from consumers.monitoring.replays import Replays
from consumers.monitoring.scoring import Scoring, Verdict
from consumers.monitoring.served_tags import ServedTags
from consumers.monitoring.spells import SpellWatch, Stream
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial, Truth
from streamml.evaluation.saved import SavedAccuracy, TrainedLabels
from streamml.model.labels import LabelRules

_WHOLE_SETS = Stream("whole sets", "labels", "The label sets being learned", 100)
_ADDITIONS = Stream("additions", "labels", "The additions being learned", 100)
_ROWS_AT_ONCE = 500  # small batches are gathered, since each count has a fixed cost


@dataclass(slots=True)
class _Gathered:
    sets: list[Any] = field(default_factory=list)
    timestamps: list[int] = field(default_factory=list)
    truths: list[Truth] = field(default_factory=list)


class Monitor:
    """For any thread."""

    def __init__(self, saved: Mapping[str, Any] | None = None, *, auditing: bool = False) -> None:
        self.changes = 0  # grows whenever there is something new to save
        self._auditing, self._lock = auditing, threading.Lock()
        self._tagged, self._examples = _Gathered(), _Gathered()
        self._verdicts: list[Verdict] = []
        saved = saved or {}
        self._alerts = alerts = Alerts(saved.get("alerts", {}))
        self._scoring = Scoring(saved.get("scoring", {}), alerts)
        self._served = ServedTags(saved.get("served", {}), alerts)
        self._watches = {each: SpellWatch(each, saved.get(each.name, {}), alerts) for each in (_WHOLE_SETS, _ADDITIONS)}
        self._replays = Replays(saved.get("replays", {}))
        self._emptied: int = saved.get("emptied", 0)

    def rewind(self, checkpointed: SavedAccuracy | None) -> None:
        """The model has gone back to a checkpoint, whose accuracy is better than none."""
        with self._lock:
            self._count()
            self._replays.rewind()
            if checkpointed and not any(sample.accuracy.documents for sample in self._scoring.samples.values()):
                self._scoring = Scoring({"samples": {checkpointed.source: checkpointed.state}}, self._alerts)
                self.changes += 1

    def expect(self, trained: TrainedLabels) -> None:
        """Until the group has examples of its own, those of its initial model show what is usual."""
        with self._lock:
            if not (watch := self._watches[_WHOLE_SETS]).usual.sets:
                watch.usual = LabelMix.like(trained)

    def rename(self, rules: LabelRules) -> None:
        """The model has other label rules, so that its labels' new names are no change to be alerted to."""
        with self._lock:
            self._count()
            for watch in (*self._watches.values(), self._served.watch):
                watch.rename(rules)

    def note_tagged(
        self, partition: int, rows: DocumentColumns, served: Sequence[Sequence[str]], audited: int, rules: LabelRules
    ) -> None:
        """Documents, the labels that each was served, and how many were marked for the audit."""
        with self._lock:
            first = self._replays.repeats(f"documents {partition}", rows.offsets, rows.timestamps)
            self._scoring.audit_marks += audited * (len(rows) - first) // len(rows)
            self._tagged.sets += served[first:]
            self._tagged.timestamps += rows.timestamps[first:]
            self._tagged.truths += map(rules.apply, rows.truths[first:]) if rules.active else rows.truths[first:]
            self._count_if_due()

    def note_learned(self, rows: DocumentColumns, learned: int, rules: LabelRules) -> None:
        """Rows that the model has just been given, whichever worker took them, and how many it has learned by now."""
        truths, timestamps = rows.truths, rows.timestamps
        if (unlabelled := truths.count(None)) == len(truths):
            return
        if unlabelled:
            timestamps = [timestamp for timestamp, truth in zip(timestamps, truths, strict=True) if truth is not None]
            truths = [truth for truth in truths if truth is not None]
        corrected = list(map(rules.apply, truths)) if rules.active else truths
        with self._lock:
            first = self._replays.repeats("examples", range(learned - len(truths), learned), timestamps)
            if rules.active:
                self._emptied += sum(map(rules.empties, truths[first:]))
            self._examples.truths += corrected[first:]
            self._examples.timestamps += timestamps[first:]
            self._count_if_due()

    def note_feedback(self, outcomes: Sequence[Outcome], rules: LabelRules) -> None:
        with self._lock:
            for served, truth, timestamp, first, owner, match in outcomes:
                if not served:
                    continue
                if match and self._replays.repeats(f"feedback {owner} {match.partition}", [match.offset], [timestamp]):
                    continue
                message, document = orjson.loads(served), (owner, match.document) if match else object()
                review = message.get("review")
                self._verdicts.append(
                    Verdict(document, message["labels"], review, rules.apply(truth), timestamp, first)
                )
            self._count_if_due()

    def report(self) -> dict[str, Any]:
        """JSON values. The figures at the top are those of the headline sample."""
        with self._lock:
            self._count()
            samples = self._scoring.samples
            return self._scoring.headline(auditing=self._auditing).report() | {
                "samples": {name: sample.summary() for name, sample in samples.items()},
                "drift_count": sum(sample.drift_count for sample in samples.values()),
                "audit": {"marked": self._scoring.audit_marks, "answered": samples["audit"].accuracy.documents},
                "emptied_sets": self._emptied,
                "served": self._served.report(),
                "alerts": self._alerts.report(),
                "alert_counts": dict(self._alerts.counts),
            }

    def for_checkpoint(self) -> SavedAccuracy:
        with self._lock:
            self._count()
            sample = self._scoring.headline(auditing=self._auditing)
            return SavedAccuracy(sample.name, sample.as_dict())

    def as_dict(self) -> dict[str, Any]:
        with self._lock:
            self._count()
            return {
                "alerts": self._alerts.as_dict(),
                "scoring": self._scoring.as_dict(),
                "served": self._served.as_dict(),
                "replays": self._replays.as_dict(),
                "emptied": self._emptied,
                **{stream.name: watch.as_dict() for stream, watch in self._watches.items()},
            }

    def _count_if_due(self) -> None:
        self.changes += 1
        if max(len(self._tagged.sets), len(self._examples.truths), len(self._verdicts)) >= _ROWS_AT_ONCE:
            self._count()

    def _count(self) -> None:
        now = time.time()
        if (examples := self._examples).truths:  # first, since a spell may explain a fall in accuracy
            self._examples = _Gathered()
            for stream, window in zip(self._watches, _sets_and_additions(examples), strict=True):
                self._watches[stream].add(window, now)
        if (tagged := self._tagged).sets:
            self._tagged = _Gathered()
            self._served.add(Window.of(tagged.sets, tagged.timestamps), now)
            if tagged.truths.count(None) < len(tagged.truths):
                self._scoring.add_labelled(tagged.sets, tagged.truths, tagged.timestamps, now)
        if verdicts := self._verdicts:
            self._verdicts = []
            self._scoring.add_feedback(verdicts, now)


def _sets_and_additions(examples: _Gathered) -> tuple[Window, Window]:
    """They are watched apart, because people add the labels that the model misses, and those are the rarer ones."""
    truths: list[Any] = examples.truths
    if {list}.issuperset(map(type, truths)):
        return Window.of(truths, examples.timestamps), Window()
    sets, additions = _Gathered(), _Gathered()
    for truth, timestamp in zip(truths, examples.timestamps, strict=True):
        gathered, labels = (additions, truth.add or None) if isinstance(truth, Partial) else (sets, truth)
        if labels is not None:
            gathered.sets.append(labels)
            gathered.timestamps.append(timestamp)
    return Window.of(sets.sets, sets.timestamps), Window.of(additions.sets, additions.timestamps)
