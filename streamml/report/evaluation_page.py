"""The report of `streamml evaluate`."""

from collections.abc import Iterator, Sequence

from streamml.report import wording
from streamml.report.markup import Markup, card, definitions, isolated, table, tag
from streamml.report.page import charts, page, repeat, without_folders
from streamml.report.wording import BASELINE, METRICS, Results, has_recent, settings_rows

_HEADLINES = ("micro_f1", "macro_f1", "precision_at_1", "hamming_loss")
_CHARTED = ("documents", "recent", "history", "calibration", "per_label")
_CURVES = {
    "f1": ("Micro-F1 along the stream", "The model learns as it goes, so the end shows how good it is now."),
    "precision": ("Precision and recall", "Low precision means too many labels are chosen, and low recall too few."),
}
_LABEL_CHARTS = {
    "calibration": (
        "Calibration",
        "On the diagonal, a score of 0.8 is right 80% of the time. Larger dots hold more scores.",
    ),
    "support": (
        "Rare and common labels",
        "Each dot is a label. Point at one, tap it or use the arrow keys to see its name.",
    ),
}


def render_page(results: Results, command: str) -> str:
    """`command` repeats the run."""
    results = without_folders(results)
    settings = results["settings"]
    sections = [
        tag("div", *_headlines(results), kind="tiles"),
        *([] if "test" in settings else [charts(**_CURVES)]),
        card("All figures", BASELINE, *_metric_tables(results)),
        charts(**_LABEL_CHARTS),
        _confusions(results["confusions"]),
        _labels(results["per_label"]),
        _suspects(results["suspects"]),
        card("Settings", "", repeat(command), definitions(settings_rows(settings))),
    ]
    data = {key: results[key] for key in _CHARTED} | {"baseline": results["baseline"]["recent"]}
    return page("evaluation", settings.get("test", settings["file"]), wording.summary(results), results, sections, data)


def _headlines(results: Results) -> Iterator[Markup]:
    def tile(title: str, value: str, note: str) -> Markup:
        return tag("div", tag("span", title), tag("strong", value), tag("span", note), kind="tile")

    by_key = {metric.key: metric for metrics in METRICS.values() for metric in metrics}
    if has_recent(results):
        recent = results["recent"]
        yield tile("Micro-F1 now", by_key["micro_f1"].show(recent), f"last {recent['documents']:,} documents")
    for metric in map(by_key.__getitem__, _HEADLINES):
        title = metric.title + " overall" * (has_recent(results) and metric.key == "micro_f1")
        yield tile(title, metric.show(results), f"baseline {metric.show(results['baseline'])}")


def _metric_tables(results: Results) -> Iterator[Markup]:
    for group, metrics in METRICS.items():
        first_row = zip(wording.column_titles(results), metrics[0].columns(results), strict=True)
        titles = [title if value else "" for title, value in first_row]
        rows = ([metric.title, *metric.columns(results), metric.explained] for metric in metrics)
        yield table([group, *titles, ""], ["name", *["number"] * len(titles), "aside"], rows, "metrics")


def _labels(labels: Sequence[Results]) -> Markup:
    """Scripts put a table that can be searched and sorted in its place."""
    rows = (
        [isolated(row["label"]), f"{row['support']:,}", f"{row['predicted']:,}"]
        + [f"{row[key]:.3f}" for key in ("precision", "recall", "f1")]
        for row in labels
    )
    titles = ["Label", "Support", "Predicted", "Precision", "Recall", "F1"]
    plain = tag("noscript", table(titles, ["text", *["number"] * 5], rows, "labels"))
    return card("Labels", "", tag("div", plain, id="labels"), kind="long")


def _confusions(pairs: Sequence[Results]) -> Markup:
    title = "Labels most often confused"
    if not pairs:
        return card(title, "No label was taken for another more than once.")
    rows = (
        [isolated(pair["true"]), isolated(pair["chosen"]), f"{pair['count']:,}", f"{pair['share']:.0%}"]
        for pair in pairs
    )
    note = (
        "The model missed the first label and wrongly chose the second. The share is of the documents with the first."
        " A large share suggests two names for one thing, or a boundary that is unclear."
    )
    titles = ["True label", "Chosen instead", "Times", "Share"]
    return card(title, note, table(titles, ["text", "text", "number", "number"], rows, "pairs"))


def _suspects(suspects: Sequence[Results]) -> Markup:
    title = "Rows whose labels look wrong"
    if not suspects:
        return card(title, "The model disagrees strongly with no row.")
    note = (
        "The rows that the model disagreed with most, before it had learned them. A struck label is in the file and "
        "looks wrong. One with a plus is not in the file and looks missing. The model may be the one that is wrong."
    )
    return card(title, note, tag("ol", *map(_suspect, suspects), id="suspects"), kind="long")


def _suspect(row: Results) -> Markup:
    given = (tag("del" if label in row["doubted"] else "span", isolated(label)) for label in row["labels"])
    proposed = (tag("ins", "+ ", isolated(label), f" {score:.2f}") for label, score in row["proposed"].items())
    origin = tag("small", "id ", isolated(str(row["id"])), kind="note")
    return tag("li", tag("p", row["text"], dir="auto"), tag("div", *given, *proposed, origin))
