"""The report of `streamml compare`."""

from collections.abc import Iterable, Iterator, Sequence

from streamml.report import wording
from streamml.report.markup import Markup, card, definitions, isolated, joined, table, tag
from streamml.report.page import charts, page, repeat, without_folders
from streamml.report.wording import METRICS, Results, settings_rows

_CHANGES_SHOWN = 10


def render_comparison_page(runs: Sequence[Results], command: str) -> str:
    """`command` repeats the run."""
    runs = list(map(without_folders, runs))
    first, others = runs[0], runs[1:]
    window = f"Over the last {first['recent']['documents']:,} documents at each point."
    lead = f"The same, less that of {first['name']}. A lead that fades belongs to the cold start."
    sections = [
        card("Verdict", " ".join(wording.comparison_notes(runs)), _verdicts(runs)),
        charts(f1=("Micro-F1 along the stream", window), lead=("Lead along the stream", lead)),
        card("All figures", "", *_compared_metrics(runs)),
        *(_changed_labels(first, other) for other in others),
        card("Settings", "", repeat(command), _differing_settings(runs)),
    ]
    data = [{"name": run["name"], "history": run["recent"]["history"]} for run in runs]
    return page("comparison", first["settings"]["file"], wording.comparison_summary(runs), first, sections, data)


def _verdicts(runs: Sequence[Results]) -> Markup:
    def row(run: Results) -> list[str]:
        gap, interval, verdict = wording.against_first(run, runs[0])
        return [
            isolated(run["name"]),
            f"{run['micro_f1']:.4f}",
            gap,
            interval,
            verdict and tag("b", verdict, kind=verdict),
        ]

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
    return card(
        title, note, table(["Label", "Support", "Before", "After", "Change"], ["text", *["number"] * 4], rows, "labels")
    )


def _differing_settings(runs: Sequence[Results]) -> Markup:
    each = [dict(settings_rows(run["settings"])) for run in runs]
    names = dict.fromkeys(name for settings in each for name in settings)
    rows = [[name, *(settings.get(name, "") for settings in each)] for name in names]
    shared = definitions((name, value) for name, value, *rest in rows if set(rest) == {value})
    differing = [row for row in rows if len(set(row[1:])) > 1]
    return joined([_side_by_side("What differs", runs, differing, "value") if differing else "", shared])
