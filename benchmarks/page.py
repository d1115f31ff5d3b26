"""Keeps the figures in docs/reference/benchmarks.md, each between `<!-- name -->` and `<!-- /name -->`."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from benchmarks.tables import MISSED, PEER_WINS, rows_marked

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "benchmarks.md"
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


def with_block(page: str, name: str, content: str) -> str:
    opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
    if opening not in page or closing not in page:
        raise ValueError(f"{PAGE.name} needs the markers {opening} and {closing}")
    return f"{page.partition(opening)[0]}{opening}\n\n{content}\n\n{closing}{page.partition(closing)[2]}"


def write(name: str, tables: str) -> None:
    """Replace one part's tables, and bring the page's summary up to date with all of them."""
    page = with_block(with_block(PAGE.read_text(encoding="utf-8"), name, tables), "machine", machine())
    PAGE.write_text(with_block(page, "setbacks", setbacks(page)), encoding="utf-8")
