"""The reports: each is one HTML page that needs nothing outside itself, and names no folder of its maker's."""

import json
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from string import Template
from typing import Any

from streamml.report import wording
from streamml.report.markup import Markup, card, isolated, joined, table, tag
from streamml.report.wording import BASELINE, METRICS, SORTED, Results, has_recent, settings_rows

_HEADLINES = ("micro_f1", "macro_f1", "precision_at_1", "hamming_loss")
_PATHS = ("file", "test", "started_from")
_CHARTED = ("documents", "micro_f1", "recent", "history", "calibration", "per_label")
_CHANGES_SHOWN = 10


def asset(name: str) -> str:
    """`charts.js` or `style.css`, which the live dashboard shares, or one of the reports' own files."""
    return files("streamml.report").joinpath("assets", name).read_text("utf-8")


def render_page(results: Results, command: str) -> str:
    """The report of `streamml evaluate`. `command` repeats the run."""
    results = _without_folders(results)
    settings = results["settings"]
    sections = [
        tag("div", *_headlines(results), kind="tiles"),
        *([] if "test" in settings else [_learning_curves()]),
        card("All figures", BASELINE, *_metric_tables(results)),
        _columns(
            _chart("calibration", "Calibration", "On the diagonal, a score of 0.8 is right 80% of the time. A dot's area shows how many scores it stands for."),
            _chart("support", "Rare and common labels", "Each dot is a label. Point at one, tap it or use the arrow keys to see its name."),
        ),
        _confusions(results["confusions"]),
        _labels(results["per_label"]),
        _suspects(results["suspects"]),
        card("Settings", "", _repeat(command), _settings(settings)),
    ]
    data = {key: results[key] for key in _CHARTED} | {"baseline": results["baseline"]["recent"]}
    return _page("evaluation", settings.get("test", settings["file"]), wording.summary(results), results, sections, data)


def render_comparison_page(runs: Sequence[Results], command: str) -> str:
    """The report of `streamml compare`."""
    runs = list(map(_without_folders, runs))
    first, others = runs[0], runs[1:]
    sections = [
        card("Verdict", " ".join(wording.comparison_notes(runs)), _verdicts(runs)),
        _columns(
            _chart("f1", "Micro-F1 along the stream", f"Over the last {first['recent']['documents']:,} documents at each point."),
            _chart("lead", "Lead along the stream", f"The same, less that of {first['name']}. A lead that fades belongs to the cold start."),
        ),
        card("All figures", "", *_compared_metrics(runs)),
        *(_changed_labels(first, other) for other in others),
        card("Settings", "", _repeat(command), _differing_settings(runs)),
    ]
    data = [{"name": run["name"], "history": run["recent"]["history"]} for run in runs]
    return _page("comparison", first["settings"]["file"], wording.comparison_summary(runs), first, sections, data)


def _page(kind: str, name: str, summary: list[str], results: Results, sections: Iterable[Markup], data: Any) -> str:
    return Template(asset("report.html")).substitute(
        kind=kind,
        name=joined([name]),
        summary=joined([" ".join(summary)]),
        sections="\n".join([*([tag("p", SORTED, kind="card warning")] if results["sorted"] else []), *sections]),
        version=version("streamml"),
        style=asset("style.css") + asset("report.css"),
        script=asset("charts.js") + asset(f"{kind}.js"),
        results=json.dumps(data).replace("<", "\\u003c"),  # so that no label can close the script element
    )


def _without_folders(results: Results) -> Results:
    settings = dict(results["settings"])
    folder = str(PurePath(settings["file"]).parent)
    if PurePath(folder).name:
        settings["read_as"] = settings["read_as"].replace(f"{folder}/", "")
    return {**results, "settings": settings | {key: PurePath(settings[key]).name for key in _PATHS if key in settings}}


def _columns(*cards: Markup) -> Markup:
    return tag("div", *cards, kind="columns charts")


def _chart(name: str, title: str, note: str) -> Markup:
    return card(title, note, tag("div", id=name))


def _learning_curves() -> Markup:
    return _columns(
        _chart("f1", "Micro-F1 along the stream", "The model learns as it goes, so the end shows how good it is now."),
        _chart("precision", "Precision and recall", "Low precision means too many labels are chosen, and low recall too few."),
    )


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
        [isolated(pair["true"]), isolated(pair["chosen"]), f"{pair['count']:,}", f"{pair['share']:.0%}"] for pair in pairs
    )
    note = "The model missed the first label and wrongly chose the second. The share is of the documents with the first. A large share suggests two names for one thing, or a boundary that is unclear."
    titles = ["True label", "Chosen instead", "Times", "Share"]
    return card(title, note, table(titles, ["text", "text", "number", "number"], rows, "pairs"))


def _suspects(suspects: Sequence[Results]) -> Markup:
    title = "Rows whose labels look wrong"
    if not suspects:
        return card(title, "The model disagrees strongly with no row.")
    note = "The rows that the model disagreed with most, before it had learned them. A struck label is in the file and looks wrong. One with a plus is not in the file and looks missing. The model may be the one that is wrong."
    return card(title, note, tag("ol", *map(_suspect, suspects), id="suspects"), kind="long")


def _suspect(row: Results) -> Markup:
    given = (tag("del" if label in row["doubted"] else "span", isolated(label)) for label in row["labels"])
    proposed = (tag("ins", "+ ", isolated(label), f" {score:.2f}") for label, score in row["proposed"].items())
    origin = tag("small", "id ", isolated(str(row["id"])), kind="note")
    return tag("li", tag("p", row["text"], dir="auto"), tag("div", *given, *proposed, origin))


def _repeat(command: str) -> Markup:
    note = tag("p", "To repeat this run, in a folder that holds its files:", kind="note")
    return joined([note, tag("pre", command, id="command")])


def _settings(settings: Results) -> Markup:
    return tag("dl", *(joined([tag("dt", name), tag("dd", value)]) for name, value in settings_rows(settings)))


def _verdicts(runs: Sequence[Results]) -> Markup:
    def row(run: Results) -> list[str]:
        low, high = interval = run["micro_f1_difference"]
        verdict = wording.verdict(interval)
        gap = f"{run['micro_f1'] - runs[0]['micro_f1']:+.4f}"
        against = [gap, f"{low:+.4f} to {high:+.4f}", tag("b", verdict, kind=verdict)]
        return [isolated(run["name"]), f"{run['micro_f1']:.4f}", *([""] * len(against) if run is runs[0] else against)]

    titles = ["Settings", "Micro-F1", "Difference", "Interval", "Verdict"]
    return table(titles, ["text", *["number"] * 4], map(row, runs), "labels verdicts")


def _side_by_side(title: str, runs: Sequence[Results], rows: Iterable[Sequence[str]], kind: str = "number") -> Markup:
    return table([title, *(isolated(run["name"]) for run in runs)], ["name", *[kind] * len(runs)], rows, "metrics")


def _compared_metrics(runs: Sequence[Results]) -> Iterator[Markup]:
    for group, metrics in METRICS.items():
        titled = ((metric.title + ", lower is better" * (not metric.higher_is_better), metric) for metric in metrics)
        yield _side_by_side(group, runs, ([title, *map(metric.show, runs)] for title, metric in titled))
    yield _side_by_side("Cost", runs, [["Documents a second", *(f"{run['docs_per_second']:,.0f}" for run in runs)]])


def _changed_labels(first: Results, other: Results) -> Markup:
    before = {row["label"]: row["f1"] for row in first["per_label"]}
    changes = [(row["f1"] - before[row["label"]], row) for row in other["per_label"] if row["label"] in before]
    largest = sorted(changes, key=lambda change: -abs(change[0]) * change[1]["support"])[:_CHANGES_SHOWN]
    rows = [
        [isolated(row["label"]), f"{row['support']:,}", f"{row['f1'] - gap:.3f}", f"{row['f1']:.3f}", f"{gap:+.3f}"]
        for gap, row in largest
        if gap and row["support"]
    ]
    title = f"Labels that {other['name']} changes most"
    if not rows:
        return card(title, f"No label has another F1 than with {first['name']}.")
    note = f"Each label's F1 with {first['name']} before, and with {other['name']} after. Common labels weigh more."
    return card(title, note, table(["Label", "Support", "Before", "After", "Change"], ["text", *["number"] * 4], rows, "labels"))


def _differing_settings(runs: Sequence[Results]) -> Markup:
    each = [dict(settings_rows(run["settings"])) for run in runs]
    names = dict.fromkeys(name for settings in each for name in settings)
    rows = [[name, *(settings.get(name, "") for settings in each)] for name in names]
    shared = (joined([tag("dt", name), tag("dd", value)]) for name, value, *rest in rows if set(rest) == {value})
    differing = [row for row in rows if len(set(row[1:])) > 1]
    return joined([*([_side_by_side("What differs", runs, differing, "value")] if differing else []), tag("dl", *shared)])
