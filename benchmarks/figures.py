"""What the product's own measurements cost, and how far they can be trusted."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from random import Random

import numpy as np

from benchmarks.bench import Bench
from benchmarks.data import Stream, load_stream
from benchmarks.ours import command_job
from benchmarks.tables import Table, microseconds
from benchmarks.timing import alternate, call_cost
from consumers.monitoring.monitor import Monitor
from consumers.topics.document_columns import DocumentColumns
from streamml.evaluation import Comparison, Evaluation, Mistakes
from streamml.model import Model
from streamml.model.labels import LabelRules
from streamml.recipe import Recipe

_RULES = LabelRules({}, None)
_SPELL_AT = 2037
_REPLICATES, _REPLICATE_ROWS = 40, 2000


def _repeated(stream: Stream, rows: int) -> Stream:
    return stream.take([row % len(stream) for row in range(rows)])


def _shuffled(stream: Stream, rows: int, seed: int = 0) -> Stream:
    return stream.take(Random(seed).sample(range(len(stream)), rows))


def comparing(bench: Bench) -> Iterator[Table]:
    """The commands run on reuters, repeated to length, and are timed as in `command`. `compare` runs two sets of
    settings, so it should cost less than twice `evaluate`."""
    (first := bench.scratch / "first.toml").write_text("")
    (second := bench.scratch / "second.toml").write_text('objective = "hamming"')
    model = bench.scratch / "trained.model"
    commands: dict[str, list[object]] = {
        "evaluate": ["evaluate", "FILE"],
        "evaluate --report": ["evaluate", "FILE", "--report", bench.scratch / "report.html"],
        "evaluate --feedback corrections": ["evaluate", "FILE", "--feedback", "corrections", "--warm", 10],
        "compare": ["compare", "FILE", first, second],
        "train": ["train", "FILE", "--out", model],
        "predict": ["predict", model, "FILE"],
    }
    table = Table("The cost of each command", ("command", "rows", "CPU µs a row", "against evaluate", "peak MB"))
    for rows in (10_000, 100_000):
        stream, costs = _repeated(load_stream("reuters"), rows), {}
        for name, words in commands.items():  # in order, since `predict` takes the model of `train`
            costs |= alternate({name: command_job(bench, stream, *words, few=30)}, bench.runs)
            ratio = f"{costs[name].cpu / costs['evaluate'].cpu:.2f}x"
            table.add(
                f"`{name}`", f"{rows:,}", microseconds(costs[name].cpu, rows), ratio, f"{costs[name].megabytes:.0f}"
            )
    yield table


def evidence(bench: Bench) -> Iterator[Table]:
    """The default is compared with labels that come 100 rows late, on 40 random samples of 2,000 rows. A sound interval
    holds the mean of those 40 differences in 95% of them or more. For the rows that look wrong, one row in fifty is
    given another row's labels; a row on the list that was not changed may still be wrong in the published data."""
    columns = "stream", "mean difference", "mean half-width", "intervals that hold it", "changed rows in the list of 50"
    table = Table("The interval of `compare`, and the report's rows that look wrong", columns)
    for stream in bench.streams():
        intervals = np.array([_late_labels(_shuffled(stream, _REPLICATE_ROWS, seed)) for seed in range(_REPLICATES)])
        (low, high), mean = intervals.T, intervals.mean()
        held = f"{np.count_nonzero((low <= mean) & (mean <= high))} of {_REPLICATES}"
        table.add(stream.name, f"{mean:+.4f}", f"{(high - low).mean() / 2:.4f}", held, _changed_rows_found(stream))
    yield table


def _late_labels(stream: Stream) -> tuple[float, float]:
    prompt, late = evaluations = [Evaluation(Model(Recipe.named(memory_mb=128))) for _ in range(2)]
    prompt.prequential([stream.batch()])
    late.prequential([stream.batch()], delay=100)
    return Comparison(evaluations).differences()[1]


def _changed_rows_found(stream: Stream) -> int:
    stream, random = stream[:10_000], Random(0)
    truths = [random.choice(stream.truths) if random.random() < 0.02 else truth for truth in stream.truths]
    evaluation = Evaluation(Model(Recipe.named()), mistakes=Mistakes())
    evaluation.prequential([Stream(stream.name, stream.texts, truths).batch()])
    return sum(set(each["labels"]) != set(stream.truths[each["row"] - 1]) for each in evaluation.results()["suspects"])


def monitoring(bench: Bench) -> Iterator[Table]:
    """The monitor is given 50,000 reuters documents with their predictions, in batches as a worker gets them, and the
    model alone is given the same batches. A save is the work of copying the figures, about once a second."""
    stream = _repeated(load_stream("reuters"), 50_000)
    model = Model(Recipe.named())
    served = [tags.labels for tags in model.run(stream.batch())]
    columns = "documents", "batch", "monitor, CPU µs a document", "the model alone", "a save, ms"
    table = Table("What the live figures cost a worker", columns)
    for labelled in (False, True):
        for size in (5, 500):
            batches, monitor = (
                _batches(stream.truths if labelled else [None] * len(stream), size, stream.texts),
                Monitor(),
            )
            watching = call_cost(partial(_watch, monitor, batches, served))
            tagging = call_cost(partial(_tag, model, batches))
            cells = (microseconds(cost.cpu, len(stream)) for cost in (watching, tagging))
            table.add(
                "labelled" if labelled else "unlabelled", size, *cells, f"{1e3 * call_cost(monitor.as_json).cpu:.1f}"
            )
    yield table


def _batches(truths: Sequence, size: int, texts: Sequence[str]) -> list[DocumentColumns]:
    """Each row's timestamp is its number."""
    numbers = list(range(len(truths)))
    parts = (slice(start, start + size) for start in range(0, len(truths), size))
    columns = texts, numbers, numbers, texts, [None] * len(truths), truths
    return [DocumentColumns(*(column[part] for column in columns)) for part in parts]  # type: ignore[arg-type]


def _watch(monitor: Monitor, batches: Sequence[DocumentColumns], served: Sequence[Sequence[str]]) -> None:
    for rows in batches:
        first, last = rows.offsets[0], rows.offsets[-1]
        monitor.note_learned(rows, last + 1, _RULES)
        monitor.note_tagged(0, rows, served[first : last + 1], 0, _RULES)


def _tag(model: Model, batches: Sequence[DocumentColumns]) -> None:
    for rows in batches:
        model.run(rows.batch())


def alarms(bench: Bench) -> Iterator[Table]:
    """Each stream's first 30,000 rows pass through a model and the monitor in their published order, and every alert is
    counted: some may be true changes. Then a spell of wrong labels is put into a shuffled stream. A cell gives the
    example of the spell at which the alert came, and by how many examples the named beginning is off."""
    spells: dict[str, tuple[int, Callable[[Sequence[str], str], list[str]]]] = {
        "500 with the commonest label": (500, lambda truth, commonest: [commonest]),
        "500 with a stray label": (500, lambda truth, commonest: [*truth, "stray"]),
        "2,000 misspelled": (2000, lambda truth, commonest: [f"{label.upper()}!" for label in truth]),
        "200 empty": (200, lambda truth, commonest: []),
    }
    table = Table("Alerts", ("stream", "rows", "alerts on the clean stream", *spells))
    logging.getLogger("consumers.monitoring").setLevel(logging.ERROR)
    for stream in bench.streams():
        clean, monitor = stream[:30_000], Monitor()
        served = [tags.labels for tags in Model(Recipe.named()).run(clean.batch())]
        _watch(monitor, _batches(clean.truths, 50, clean.texts), served)
        raised = ", ".join(f"{count} of {kind}" for kind, count in monitor.report()["alert_counts"].items())
        cells = (_spell(_shuffled(stream, _SPELL_AT + 2000), *spell) for spell in spells.values())
        table.add(stream.name, f"{len(clean):,}", raised or "none", *cells)
    yield table


def _spell(stream: Stream, length: int, spoil: Callable[[Sequence[str], str], list[str]]) -> str:
    [(commonest, _)] = Counter(label for truth in stream.truths for label in truth).most_common(1)
    truths, monitor = list(stream.truths[: _SPELL_AT + length]), Monitor()
    truths[_SPELL_AT:] = [spoil(truth, commonest) for truth in truths[_SPELL_AT:]]
    for rows in _batches(truths, 50, stream.texts):
        monitor.note_learned(rows, (learned := rows.offsets[-1] + 1), _RULES)
        if alerts := monitor.report()["alerts"]:
            return f"{learned - _SPELL_AT}, {round(1000 * alerts[0]['began_seconds']) - _SPELL_AT:+}"
    return "none"
