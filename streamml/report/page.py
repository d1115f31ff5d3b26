"""What the reports share. Each is one HTML page that needs nothing outside itself, and names no folder."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path, PurePath
from string import Template
from typing import Any

from streamml.report.markup import Markup, card, joined, tag
from streamml.report.wording import SORTED, Results

_PATHS = ("file", "test", "started_from")


def asset(name: str) -> str:
    """`charts.js` or `style.css`, which the live dashboard shares, or one of the reports' own files."""
    return files("streamml.report").joinpath("assets", name).read_text("utf-8")


def page(kind: str, name: str, summary: list[str], results: Results, sections: Iterable[Markup], data: Any) -> str:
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


def without_folders(results: Results) -> Results:
    settings = dict(results["settings"])
    folder = str(PurePath(settings["file"]).parent)
    if PurePath(folder).name:
        settings["read_as"] = settings["read_as"].replace(f"{folder}/", "")
    if encoder := settings["model"].get("encoder"):
        settings["model"] = settings["model"] | {"encoder": encoder_name(encoder)}
    return {**results, "settings": settings | {key: PurePath(settings[key]).name for key in _PATHS if key in settings}}


def encoder_name(encoder: str) -> str:
    """A name on the hub looks like a path, but stays whole."""
    return Path(encoder).name if Path(encoder).is_dir() else encoder


def charts(**titles_and_notes: tuple[str, str]) -> Markup:
    """Cards side by side. The page's script draws in each, by its name."""
    cards = (card(title, note, tag("div", id=name)) for name, (title, note) in titles_and_notes.items())
    return tag("div", *cards, kind="columns charts")


def repeat(command: str) -> Markup:
    note = tag("p", "To repeat this run, in a folder that holds its files:", kind="note")
    return joined([note, tag("pre", command, id="command")])
