"""Runs streamml beside Vowpal Wabbit and river, and prints Markdown tables of the ratios and their targets."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import (
    adaptation,
    changing,
    encoders,
    explaining,
    feedback,
    figures,
    first_labels,
    footprint,
    formats,
    heuristics,
    page,
    quality,
    reading,
    review,
    scale,
    served_feedback,
    service,
    soak,
    speed,
    watching,
)
from benchmarks.bench import Bench
from benchmarks.data import DATA, STREAMS
from benchmarks.tables import Table

Part = Callable[[Bench], Iterable[Table]]
SECTIONS: dict[str, list[Part]] = {
    "speed": [speed.batch, speed.single, speed.command, speed.papers, explaining.explanations],
    "quality": [
        *(quality.text, quality.vectors, quality.scarce, quality.rivers, quality.parts),
        *(adaptation.new_label, adaptation.recovery),
    ],
    "feedback": [
        *(feedback.corrections, feedback.harder_corrections, feedback.unkind),
        *(served_feedback.served_feedback, heuristics.heuristics),
    ],
    "labels": [
        *(first_labels.curves, first_labels.holdout, first_labels.precision),
        *(encoders.encoder_cost, encoders.large_taxonomy),
    ],
    "service": [
        service.throughput,
        service.latency,
        service.checkpoints,
        service.workers,
        service.http,
        watching.watching,
        explaining.explained_stream,
    ],
    "changing": [changing.rebuilding, changing.joining],
    "figures": [figures.comparing, figures.evidence, figures.monitoring, figures.alarms],
    "formats": [formats.formats],
    "reading": [reading.files, reading.records],
    "review": [review.picks, review.queue],
    "scale": [scale.labels, scale.most_labels, scale.lengths, footprint.memory, footprint.start_up],
    "soak": [soak.soak, changing.joining_ten_million],
}
PARTS = {part.__name__: part for parts in SECTIONS.values() for part in parts}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamml-benchmarks"


def parse() -> argparse.Namespace:
    listing = "\n".join(f"  {name}: {' '.join(part.__name__ for part in parts)}" for name, parts in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"sections and their parts:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="SECTION", help="a section or one part; unset, all but soak")
    parser.add_argument("--stream", action="append", choices=STREAMS, help="only this text stream; may be repeated")
    parser.add_argument("--runs", type=int, default=3, help="how often each timing is repeated (default: 3)")
    parser.add_argument("--search", action="store_true", help=f"search the peers' settings again: empties {CACHE}")
    parser.add_argument("--write", action="store_true", help="also put the tables into the manual")
    options = parser.parse_args()
    if unknown := set(options.names) - {*SECTIONS, *PARTS}:
        parser.error(f"no section or part is called {min(unknown)}; there are\n{listing}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if options.write and options.stream:
        parser.error("--write needs every stream, so it cannot go with --stream")
    if not (DATA / "streams").is_dir():
        parser.error(
            f"{DATA} has no streams folder: set STREAMML_DATA to the data described in docs/reference/benchmarks.md"
        )
    if not find_spec("vowpalwabbit"):
        parser.error("Vowpal Wabbit is not installed: pip install -e '.[bench]'")
    return options


def main() -> None:
    options = parse()
    if options.search and CACHE.exists():
        shutil.rmtree(CACHE)
    names = options.names or [name for name in SECTIONS if name != "soak"]
    parts = dict.fromkeys(part for name in names for part in SECTIONS.get(name) or [PARTS[name]])
    print(page.machine(), end="\n\n")
    results = []
    with TemporaryDirectory() as scratch:
        bench = Bench(tuple(options.stream or STREAMS), options.runs, Path(scratch), CACHE)
        for part in parts:
            started = time.perf_counter()
            results.append("\n\n".join(map(str, part(bench))))
            print(results[-1], end="\n\n", flush=True)
            print(f"({part.__name__} took {time.perf_counter() - started:.0f} s)\n", file=sys.stderr)
            if options.write:
                page.write(SECTIONS, part.__name__, results[-1])
    print(page.setbacks("\n\n".join(results)))


if __name__ == "__main__":
    main()
