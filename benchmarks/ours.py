"""streamml's side of a comparison."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.bench import Bench
from benchmarks.data import Stream
from benchmarks.timing import STREAMML, Cost, Job, alternate, call_cost, less, run_python, run_started
from streamml import Tagger
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.recipe import Recipe

BUDGET_MB = Recipe.named().memory_mb


def chosen(rows: Batch, recipe: Recipe | None = None) -> list[list[str]]:
    """The label set that a new model gives each row, just before it learns that row."""
    return [tags.labels for tags in Model(recipe or Recipe.named()).run(rows)]


def batch_job(stream: Stream, **settings: Any) -> Job:
    """One `tag_many` by a new tagger, with its kernels loaded."""

    def tag(rows: Stream) -> None:
        Tagger(**settings).tag_many(rows.texts, rows.truths)

    tag(stream[:20])
    return partial(call_cost, partial(tag, stream))


def evaluate_job(bench: Bench, stream: Stream) -> Job:
    """One `streamml evaluate` on a JSON Lines file, with its kernels compiled."""
    _compile(bench)
    return partial(_evaluate, stream.write(bench.scratch / f"{stream.name}-{len(stream)}.jsonl"))


def command_job(bench: Bench, stream: Stream, *words: object, few: int = 10) -> Job:
    """What a command takes for a stream, beyond its first few rows. The word `FILE` stands for the JSON Lines."""

    def job(rows: Stream) -> Job:
        path = bench.scratch / f"{rows.name}-{len(rows)}.jsonl"
        file = path if path.exists() else rows.write(path)
        return partial(run_started, "streamml", *(file if word == "FILE" else word for word in words))

    start_up, whole = alternate({"few": job(stream[:few])}, bench.runs + 1)["few"], job(stream)
    return lambda: less(whole(), start_up)


def _evaluate(path: Path) -> Cost:
    return run_python(*STREAMML, "evaluate", path, "--json")[0]


@cache
def _compile(bench: Bench) -> None:
    _evaluate(Stream("compile", ["one", "two"], [["a"], ["b"]]).write(bench.scratch / "compile.jsonl"))
