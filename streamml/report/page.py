"""The report: one HTML page that needs nothing outside itself."""

import json
from collections.abc import Iterable, Iterator
from html import escape
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from string import Template

from streamml.report.wording import BASELINE, METRICS, Results, column_titles, settings_rows, summary
from streamml.settings.logs import printable

_HEADLINES = ("micro_f1", "macro_f1", "precision_at_1", "hamming_loss")


def asset(name: str) -> str:
    """`charts.js` or `style.css`, which the live dashboard shares, or one of the report's own files."""
    return files("streamml.report").joinpath("assets", name).read_text("utf-8")


def render_page(results: Results) -> str:
    settings = results["settings"]
    return Template(asset("report.html")).substitute(
        name=_text(PurePath(settings.get("test", settings["file"])).name),
        summary=_text(" ".join(summary(results))),
        headlines="\n".join(_headlines(results)),
        metrics="\n".join(_metric_tables(results)),
        baseline=BASELINE,
        settings="\n".join(f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>" for name, value in settings_rows(settings)),
        version=version("streamml"),
        style=asset("style.css"),
        script=asset("charts.js") + asset("report.js"),
        results=json.dumps(results).replace("<", "\\u003c"),  # so that no label can close the script element
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _headlines(results: Results) -> Iterator[str]:
    by_key = {metric.key: metric for metrics in METRICS.values() for metric in metrics}
    for metric in map(by_key.__getitem__, _HEADLINES):
        yield (
            f'<div class="tile"><span>{metric.title}</span><strong>{metric.show(results)}</strong>'
            f"<span>baseline {metric.show(results['baseline'])}</span></div>"
        )


def _metric_tables(results: Results) -> Iterator[str]:
    for group, metrics in METRICS.items():
        first_row = zip(column_titles(results), metrics[0].columns(results), strict=True)
        titles = [title if value else "" for title, value in first_row]
        yield f'<tr><th>{group}</th>{_numbers("th", titles)}<th class="aside"></th></tr>'
        for metric in metrics:
            meaning = metric.meaning + ("" if metric.higher_is_better else "; lower is better")
            cells = _numbers("td", metric.columns(results))
            yield f'<tr><td>{metric.title}</td>{cells}<td class="aside">{meaning}</td></tr>'


def _numbers(tag: str, cells: Iterable[str]) -> str:
    return "".join(f'<{tag} class="number">{cell}</{tag}>' for cell in cells)
