"""`streamml compare`"""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import tee
from typing import Any, NamedTuple

from streamml.cli.commands.inputs import Input, open_input
from streamml.cli.commands.measuring import checked, command_line, described
from streamml.cli.commands.models import starting_model
from streamml.cli.commands.outputs import check_outputs
from streamml.cli.commands.settings import CompareSettings
from streamml.cli.commands.variants import Variant, variants_of
from streamml.cli.commands.watching import Watch
from streamml.data.batch import Batch
from streamml.errors import UserError
from streamml.evaluation import Comparison, Evaluation
from streamml.model import warm_up
from streamml.model.atomic_write import replacing
from streamml.readers import Usage
from streamml.report import render_comparison, render_comparison_page
from streamml.report.wording import difference

log = logging.getLogger(__name__)


class _Run(NamedTuple):
    variant: Variant
    trained: Usage | None
    data: Input
    evaluation: Evaluation


def run(settings: CompareSettings) -> None:
    variants = variants_of(settings)
    named = (path for _, each in variants for path in (each.model, each.taxonomy, each.labels_xml))
    check_outputs({"--report": settings.report}, [settings.file, *settings.variants, *named])
    with ExitStack() as stack:
        runs: list[_Run] = []
        for variant in variants:
            runs.append(_begin(variant, runs, settings, stack))
        comparison = Comparison([each.evaluation for each in runs])
        sources: dict[Input, Iterable[Batch]] = {each.data: each.data for each in runs}
        if (data := runs[0].data).dataset.size is None:
            watch = Watch(lambda: _log_standing(runs, comparison))
            stack.enter_context(watch.catching_interrupts())
            sources[data] = watch.batches(data)
        comparison.run(_walks(runs, sources))
        results = _results(runs, comparison)
        if settings.report:
            page = render_comparison_page(results, command_line("compare", settings))
            stack.enter_context(replacing(settings.report)).write(page.encode())
    print(json.dumps(results) if settings.as_json else render_comparison(results))


def _begin(variant: Variant, earlier: Sequence[_Run], settings: CompareSettings, stack: ExitStack) -> _Run:
    """Variants that read the file alike share one reading of it."""
    try:
        model, trained = starting_model(variant.settings.model, variant.settings)
    except UserError as error:
        raise UserError(f"{variant.name}: {error}") from None
    is_pipe = any(each.data.dataset.size is None for each in earlier)
    alike = (each for each in earlier if each.variant.reading == variant.reading)
    if (data := next((each.data for each in alike if is_pipe or each.trained == trained), None)) is None:
        if is_pipe:
            raise UserError(f"{variant.name} reads the rows in another way, so save them to a file first")
        opening = open_input(settings.file, variant.settings, label_names=model.labels, trained=trained)
        data = stack.enter_context(opening)
    warm_up(model.recipe)
    evaluation = Evaluation(model, window=variant.settings.window)
    evaluation.declare(data.dataset.declared_labels or ())
    return _Run(variant, trained, data, evaluation)


def _walks(runs: Sequence[_Run], sources: dict[Input, Iterable[Batch]]) -> list[Iterator[None]]:
    copies = {data: list(tee(batches, sum(each.data is data for each in runs))) for data, batches in sources.items()}
    return [each.evaluation.stepwise(copies[each.data].pop(), **each.variant.settings.protocol()) for each in runs]


def _log_standing(runs: Sequence[_Run], comparison: Comparison) -> None:
    if not (documents := runs[0].evaluation.accuracy.documents):
        return
    first, *others = (each.evaluation.accuracy.cumulative()["micro_f1"] for each in runs)
    parts = [f"{runs[0].variant.name} {first:.4f}"]
    for each, f1, interval in zip(runs[1:], others, comparison.differences()[1:], strict=True):
        parts.append(f"{each.variant.name} {f1:.4f}, {difference(f1 - first, interval)}")
    log.info("Micro-F1 after %s documents: %s", f"{documents:,}", "; ".join(parts))


def _results(runs: Sequence[_Run], comparison: Comparison) -> list[dict[str, Any]]:
    first = runs[0]
    for each in runs:
        if each.data.dataset.skipped != first.data.dataset.skipped:
            raise UserError(
                f"{first.variant.name} skips {first.data.dataset.skipped:,} rows of {each.data.name} and "
                f"{each.variant.name} {each.data.dataset.skipped:,}: remove those rows, so that both meet the same"
            )
    shared = {"skipped": first.data.dataset.skipped, "sorted": first.data.warn_if_sorted()}
    return [
        {"name": variant.name}
        | checked(results, data, variant.settings)
        | shared
        | {"settings": described(data, variant.settings, evaluation.model.recipe)}
        for (variant, _, data, evaluation), results in zip(runs, comparison.results(), strict=True)
    ]
