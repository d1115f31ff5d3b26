"""`streamml rebuild --dry-run`: the group's model and the rebuilt one learn the journal side by side."""

from dataclasses import replace

from consumers.journal.exclusions import Exclusions
from consumers.journal.topic import JournalTopic
from consumers.replica.embedding import embed
from consumers.topics.document_columns import DocumentColumns
from streamml.evaluation.comparison import Comparison
from streamml.evaluation.protocols import Evaluation
from streamml.model import Model
from streamml.settings.logs import printable

_LABELS_NAMED = 20


def dry_run(journal: JournalTopic, exclusions: Exclusions, present: Model, rebuilt: Model) -> None:
    """Both are scored on the examples that are kept. The present model also learns the others, as it did."""
    comparison = Comparison([Evaluation(present), Evaluation(rebuilt)])
    for _, entry in journal.entries():
        rows = embed(present, DocumentColumns.unpack(entry.blocks))
        if kept := exclusions.examples(rows):
            batches = kept.batch(), embed(rebuilt, replace(kept)).batch()
            comparison.run([each.stepwise([own]) for each, own in zip(comparison.evaluations, batches, strict=True)])
        if len(kept) < len(rows):
            present.learn(rows.take([row for row in range(len(rows)) if not exclusions.keeps(rows, row)]).batch())

    print(f"Examples: {exclusions.kept:,} would be copied, and {exclusions.left_out:,} left out.")
    print(f"Labels: {len(present.labels):,} -> {len(rebuilt.labels):,}")
    for change, have, lack in ("gone", present, rebuilt), ("new", rebuilt, present):
        if labels := sorted(set(have.labels).difference(lack.labels)):
            more = f" and {len(labels) - _LABELS_NAMED:,} more" if len(labels) > _LABELS_NAMED else ""
            print(printable(f"  {change}: {', '.join(labels[:_LABELS_NAMED])}{more}"))
    before, after = comparison.results()
    if scored := after["documents"]:
        low, high = after["micro_f1_difference"]
        verdict = "better" if low > 0 else "worse" if high < 0 else "within the noise"
        print(
            f"Micro-F1 on {scored:,} examples, each tagged before it was learned: {before['micro_f1']:.3f} -> "
            f"{after['micro_f1']:.3f}, {verdict} (95% interval of the change: {low:+.3f} to {high:+.3f})"
        )
    else:
        print("Micro-F1 cannot be measured: no example that is kept has a whole set of labels.")
    print("Nothing was written.")
