"""Writes the page of full tables."""

import os
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from inspect import getdoc
from pathlib import Path

from benchmarks.tables import MISSED, PEER_WINS, rows_marked

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "benchmark-tables.md"
_INTRODUCTION = """# Benchmark tables

`python -m benchmarks --write` generates this page, and `python -m benchmarks NAME` runs one part of it.
[Benchmarks](benchmarks.md) has the main results and the method that all parts share."""
_PACKAGES = ("streamml", "numba", "numpy", "vowpalwabbit", "river", "kafka-python", "confluent-kafka")


def machine() -> str:
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    processor = named[1] if named else platform.machine()
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = ", ".join(f"{name} {version(name)}" for name in _PACKAGES)
    return (
        f"Measured on {os.cpu_count()} cores of {processor} with {gigabytes:.0f} GB of memory, on {platform.system()}, "
        f"with Python {platform.python_version()}, {packages}."
    )


def setbacks(markdown: str) -> str:
    """Every row of these tables in which a peer wins or a target is missed."""
    wins, misses = ("\n".join(rows_marked(markdown, mark)) for mark in (PEER_WINS, MISSED))
    return "\n\n".join(
        (
            f"A peer wins in these rows:\n\n{wins}" if wins else "No peer wins in any row.",
            f"These rows miss their target:\n\n{misses}" if misses else "No row misses its target.",
        )
    )


def render(sections: Mapping[str, Sequence[Callable[..., object]]], figures: Mapping[str, str]) -> str:
    """The whole page: for each part that has figures, its docstring as the method, and then its tables."""
    body = []
    for section, parts in sections.items():
        if any(part.__name__ in figures for part in parts):
            body.append(f"## {section.capitalize()}")
        for part in parts:
            if (name := part.__name__) in figures:
                body += [f"### `{name}`", getdoc(part), f"<!-- {name} -->", figures[name], f"<!-- /{name} -->"]
    tables = "\n\n".join(filter(None, body))
    return "\n\n".join([_INTRODUCTION, machine(), tables, "## Where a peer wins", setbacks(tables)]) + "\n"


def figures_in(page: str) -> dict[str, str]:
    return dict(re.findall(r"<!-- (\w+) -->\n\n(.*?)\n\n<!-- /\1 -->", page, re.DOTALL))


def write(sections: Mapping[str, Sequence[Callable[..., object]]], name: str, tables: str) -> None:
    """Replace one part's tables, and keep the others'."""
    figures = figures_in(PAGE.read_text(encoding="utf-8")) | {name: tables}
    PAGE.write_text(render(sections, figures), encoding="utf-8")
