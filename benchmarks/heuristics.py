"""What each heuristic of the default model earns. Run as a module, it prints the figures of the code beside it."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from benchmarks.bench import Bench
from benchmarks.data import DATA, STREAMS, Stream, load_stream
from benchmarks.ours import chosen
from benchmarks.scoring import score
from benchmarks.tables import Table
from benchmarks.timing import environment

ROOT = Path(__file__).parents[1]
ROWS, LATE_FROM, EARLY_EXAMPLES, AFTER_CHANGE = 8000, 4000, 10, 1500
LATE_LABELS = slice(10, 15)  # by rank of frequency
_WORDS, _AROW, _SHARED = "features/words.py", "rankers/arow/tuning.py", "decisions/shared/tuning.py"
# Each heuristic's file under streamml/stages, and the statement that turns it off.
HEURISTICS = {
    "stems": (_WORDS, "_STEM_WEIGHT = np.float32(0)"),
    "word pairs": (_WORDS, "_PAIRED_TOKENS = 0"),
    "more weight for the opening": (_WORDS, "_OPENING = np.float32(1e6)"),
    "variance that grows with a weight": (_AROW, "HEAVY_TAIL = np.float32(0)"),
    "wider margins for rare labels": (_AROW, "MARGIN = 0.0"),
    "the challenger": (_AROW, "SUSPICION = 1e9"),
    "hints for the challenger": (_AROW, "HINT_WEIGHT = 0.0"),
    "the table of label pairs": (_SHARED, "PAIR_STEP = 0.0"),
    "the lift for late labels": (_SHARED, "YOUTH_BOOST = 0.0"),
    "the lower cut for rare labels": (_SHARED, "RARITY_BONUS = 0.0"),
}
FIGURES = ("micro-F1", "macro-F1", "early recall of late labels", "micro-F1 after a change of meaning")


def heuristics(bench: Bench) -> Iterator[Table]:
    """A copy of the source is run with one constant changed, which turns one heuristic off. Each figure is the mean
    over the first 8,000 rows of five streams. Early recall is over the first ten examples of five labels that are
    held back for 4,000 rows. The last figure is over the 1,500 rows after every label has taken another's name. The
    first run compiles the kernels for each copy, which takes a few minutes."""
    table = Table("What is lost without each heuristic", ("without", *FIGURES))
    everything = _measure_copy(bench.scratch / "heuristics")
    table.add("nothing", *(f"{figure:.3f}" for figure in everything))
    for name, change in HEURISTICS.items():
        figures = _measure_copy(bench.scratch / "heuristics", *change)
        table.add(name, *(f"{without - figure:+.3f}" for without, figure in zip(figures, everything, strict=True)))
    yield table


def _measure_copy(folder: Path, file: str | None = None, statement: str = "") -> list[float]:
    for package in ("streamml", "benchmarks"):
        shutil.copytree(ROOT / package, folder / package, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.pyc"))
    if file:
        path, constant = folder / "streamml" / "stages" / file, statement.split()[0]
        if not re.search(rf"\b{constant}\b.* = ", path.read_text()):
            raise LookupError(f"{file} has no constant {constant}")
        path.write_text(f"{path.read_text()}{statement}\n")
    command, variables = [sys.executable, "-B", "-m", __name__], environment(STREAMML_DATA=str(DATA.resolve()))
    printed = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE, check=True).stdout
    figures: list[float] = json.loads(printed)
    return figures


def _early_recall(stream: Stream) -> float:
    counts = Counter(label for truth in stream.truths for label in truth)
    late = {label for label, _ in counts.most_common()[LATE_LABELS]}
    rows = stream.take([row for row, truth in enumerate(stream.truths) if row >= LATE_FROM or late.isdisjoint(truth)])
    answers = list(zip(chosen(rows.batch()), rows.truths, strict=True))
    hits = ([label in tags for tags, truth in answers if label in truth][:EARLY_EXAMPLES] for label in sorted(late))
    return mean(hit for own in hits for hit in own)


def _after_change(stream: Stream) -> float:
    names = dict(zip(stream.labels, stream.labels[1:] + stream.labels[:1], strict=True))
    changed = [[names[label] for label in truth] for truth in stream.truths[-AFTER_CHANGE:]]
    answers = chosen(stream.batch().with_truths([*stream.truths[:-AFTER_CHANGE], *changed]))
    return score(answers[-AFTER_CHANGE:], changed).micro_f1


def _figures(stream: Stream) -> tuple[float, ...]:
    return *score(chosen(stream.batch()), stream.truths)[:2], _early_recall(stream), _after_change(stream)


if __name__ == "__main__":
    print(
        json.dumps([mean(each) for each in zip(*(_figures(load_stream(name)[:ROWS]) for name in STREAMS), strict=True)])
    )
