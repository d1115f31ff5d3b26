"""All the live figures of one worker. They outlast its model, which a crash or a rebuild takes back."""

import threading
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct, convert, field, json, to_builtins

from consumers.join.matching import Outcome
from consumers.monitoring.alerts import Alerts
from consumers.monitoring.label_mix import LabelMix, Window
from consumers.monitoring.replays import Replays
from consumers.monitoring.samples import SampleAccuracy
from consumers.monitoring.scoring import Scoring, Verdict
from consumers.monitoring.served_tags import ServedTags
from consumers.monitoring.spells import AdditionsWatch, SpellWatch
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial, Truth
from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SavedAccuracy, TrainedLabels
from streamml.model.labels import LabelRules

_ROWS_AT_ONCE = 500  # small batches are gathered, since scoring has a fixed cost


class _Figures(Struct):
    """All that is saved."""

    format: Literal[1] = 1
    alerts: Alerts = field(default_factory=Alerts)
    scoring: Scoring = field(default_factory=Scoring)
    served: ServedTags = field(default_factory=ServedTags)
    whole_sets: SpellWatch = field(default_factory=SpellWatch)
    additions: AdditionsWatch = field(default_factory=AdditionsWatch)
    replays: Replays = field(default_factory=Replays)
    emptied: int = 0


def _as_accuracy(_kind: type, saved: Any) -> Accuracy:
    return Accuracy.from_dict(saved)


class Monitor:
    """For any thread."""

    def __init__(self, saved: bytes = b"", *, auditing: bool = False) -> None:
        self.changes = 0  # grows whenever there is something new to save
        self._figures = json.decode(saved or b"{}", type=_Figures, dec_hook=_as_accuracy)
        self._auditing, self._lock = auditing, threading.Lock()
        self._served = Window()  # this and the next two are not scored yet
        self._truths: list[Truth] = []
        self._verdicts: list[Verdict] = []

    def rewind(self, checkpointed: SavedAccuracy | None) -> None:
        """The model has gone back to a checkpoint, whose accuracy is better than none."""
        with self._lock:
            figures = self._scored()
            figures.replays.rewind()
            if checkpointed and not any(sample.accuracy.documents for sample in figures.scoring.samples.values()):
                name = checkpointed.source
                sample = convert(checkpointed.state | {"name": name}, SampleAccuracy, dec_hook=_as_accuracy)
                figures.scoring = Scoring({name: sample})
                self.changes += 1

    def expect(self, trained: TrainedLabels) -> None:
        """Until the group has examples of its own, those of its initial model show what is usual."""
        with self._lock:
            if not (watch := self._figures.whole_sets).usual.sets:
                watch.usual = LabelMix.like(trained)

    def rename(self, rules: LabelRules) -> None:
        """The model has other label rules, so that its labels' new names are no change to be alerted to."""
        with self._lock:
            figures = self._figures
            for watch in figures.whole_sets, figures.additions, figures.served:
                watch.rename(rules, figures.alerts)

    def note_tagged(
        self, partition: int, rows: DocumentColumns, served: Sequence[Sequence[str]], audited: int, rules: LabelRules
    ) -> None:
        """Documents, the labels that each was served, and how many were marked for the audit."""
        with self._lock:
            figures = self._figures
            first = figures.replays.repeats(f"documents {partition}", rows.offsets, rows.timestamps)
            figures.scoring.audit_marks += audited * (len(rows) - first) // len(rows)
            served, timestamps, truths = served[first:], rows.timestamps[first:], rows.truths[first:]
            if served:
                figures.served.add(served, timestamps, figures.alerts)
            if truths.count(None) < len(truths):
                self._served.extend(served, timestamps)
                self._truths += map(rules.apply, truths) if rules.active else truths
            self._note_change()

    def note_learned(self, rows: DocumentColumns, learned: int, rules: LabelRules) -> None:
        """Rows that the model has just been given, whichever worker took them, and how many it has learned by now."""
        truths: Sequence[Any] = rows.truths
        timestamps = rows.timestamps
        if (unlabelled := truths.count(None)) == len(truths):
            return
        if unlabelled:
            timestamps = [timestamp for timestamp, truth in zip(timestamps, truths, strict=True) if truth is not None]
            truths = [truth for truth in truths if truth is not None]
        with self._lock:
            figures = self._figures
            first = figures.replays.repeats("examples", range(learned - len(truths), learned), timestamps)
            truths, timestamps = truths[first:], timestamps[first:]
            if rules.active:
                figures.emptied += sum(map(rules.empties, truths))
                truths = list(map(rules.apply, truths))
            if {list}.issuperset(map(type, truths)):
                figures.whole_sets.add(truths, timestamps, figures.alerts)
            else:
                for truth, timestamp in zip(truths, timestamps, strict=True):
                    if isinstance(truth, Partial):
                        if truth.add:
                            figures.additions.add([truth.add], [timestamp], figures.alerts)
                    elif truth is not None:
                        figures.whole_sets.add([truth], [timestamp], figures.alerts)
            self._note_change()

    def note_feedback(self, outcomes: Sequence[Outcome], rules: LabelRules) -> None:
        with self._lock:
            repeats = self._figures.replays.repeats
            for served, truth, timestamp, first, owner, match in outcomes:
                if not served:
                    continue
                if match and repeats(f"feedback {owner} {match.partition}", [match.offset], [timestamp]):
                    continue
                message, document = json.decode(served), (owner, match.document) if match else object()
                labels, review = message["labels"], message.get("review")
                self._verdicts.append(Verdict(document, labels, review, rules.apply(truth), timestamp, first))
            self._note_change()

    def report(self) -> dict[str, Any]:
        """JSON values. The figures at the top are those of the headline sample."""
        with self._lock:
            figures = self._scored()
            samples = figures.scoring.samples
            return figures.scoring.headline(auditing=self._auditing).report() | {
                "samples": {name: sample.summary() for name, sample in samples.items()},
                "drift_count": sum(sample.drift_count for sample in samples.values()),
                "audit": {"marked": figures.scoring.audit_marks, "answered": samples["audit"].accuracy.documents},
                "emptied_sets": figures.emptied,
                "served": figures.served.report(),
                "alerts": figures.alerts.report(),
                "alert_counts": dict(figures.alerts.counts),
            }

    def for_checkpoint(self) -> SavedAccuracy:
        with self._lock:
            sample = self._scored().scoring.headline(auditing=self._auditing)
            return SavedAccuracy(sample.name, to_builtins(sample, enc_hook=Accuracy.as_dict))

    def as_json(self) -> bytes:
        with self._lock:
            return json.encode(self._scored(), enc_hook=Accuracy.as_dict)

    def _note_change(self) -> None:
        self.changes += 1
        if max(len(self._truths), len(self._verdicts)) >= _ROWS_AT_ONCE:
            self._scored()

    def _scored(self) -> _Figures:
        figures = self._figures
        if self._truths:
            figures.scoring.add_labelled(self._served, self._truths, figures.alerts)
        if self._verdicts:
            figures.scoring.add_feedback(self._verdicts, figures.alerts)
        self._served, self._truths, self._verdicts = Window(), [], []
        return figures
