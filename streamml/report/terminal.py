"""Plain-text tables. Users' text passes through `printable`, and stands last in its line, where its width is free."""

from collections.abc import Iterable, Iterator, Sequence

from streamml.evaluation.saved import SAMPLE_TITLES
from streamml.report import wording
from streamml.report.wording import BASELINE, METRICS, Results
from streamml.settings.logs import printable

_LABELS_SHOWN = 20


def render_table(results: Results, *, per_label: bool = False) -> str:
    lines = [*wording.summary(results), "", _row("", wording.column_titles(results))]
    for metrics in METRICS.values():
        for metric in metrics:
            note = "" if metric.higher_is_better else "   lower is better"
            lines.append(_row(metric.title, metric.columns(results)) + note)
        lines.append("")
    lines.append(BASELINE)
    if per_label:
        lines += ["", *_label_rows(results["per_label"])]
    return _text(lines)


def render_comparison(runs: Sequence[Results]) -> str:
    """A line for each set of settings."""
    first = runs[0]
    recent = f"last {first['recent']['documents']:,}" if wording.has_recent(first) else ""
    rows = [["micro-F1", "difference", "interval", "verdict", recent, "macro-F1", "docs/s"]]
    for run in runs:
        latest, speed = recent and f"{run['recent']['micro_f1']:.4f}", f"{run['docs_per_second']:,.0f}"
        rows.append(
            [f"{run['micro_f1']:.4f}", *wording.against_first(run, first), latest, f"{run['macro_f1']:.4f}", speed]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    names = ["settings", *(run["name"] for run in runs)]
    table = ("  ".join([*map(str.rjust, row, widths), name]) for row, name in zip(rows, names, strict=True))
    return _text([*wording.comparison_summary(runs), "", *table, "", *wording.comparison_notes(runs)])


def render_model(facts: Results) -> str:
    """What `streamml inspect` found."""
    labels = facts["labels"]
    names = ", ".join(labels[:_LABELS_SHOWN]) + (", ... (--json lists all)" if len(labels) > _LABELS_SHOWN else "")
    rows = [
        ("file", facts["file"]),
        ("learned", f"{facts['learned']:,}"),
        ("labels", f"{len(labels):,}: {names}" if labels else "0"),
        ("fingerprint", facts["fingerprint"]),
        ("memory", f"{facts['memory_bytes'] / 2**20:,.1f} MB"),
        *wording.settings_rows(facts["settings"]),
    ]
    if accuracy := facts.get("accuracy"):
        for title, figures in (("live micro-F1", accuracy), ("rolling", accuracy["rolling"])):
            rows.append((title, f"{figures['micro_f1']:.4f} over {figures['documents']:,} served predictions"))
        rows.append(("measured on", SAMPLE_TITLES[accuracy["source"]]))
    return _text(f"{name:<16}{value}" for name, value in rows)


def _row(title: str, cells: Iterable[str]) -> str:
    return f"{title:<18}" + "".join(f" {cell:>12}" for cell in cells)


def _label_rows(labels: Iterable[Results]) -> Iterator[str]:
    yield f"{'support':>10} {'precision':>10} {'recall':>8} {'F1':>8}  label"
    for row in labels:
        yield f"{row['support']:>10,} {row['precision']:>10.4f} {row['recall']:>8.4f} {row['f1']:>8.4f}  {row['label']}"


def _text(lines: Iterable[str]) -> str:
    return "\n".join(printable(line).rstrip() for line in lines)
