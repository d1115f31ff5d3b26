"""`streamml evaluate`"""

from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from streamml.cli.commands.inputs import STDIN, Input, open_input
from streamml.cli.commands.models import starting_model
from streamml.cli.commands.outputs import check_outputs, print_json, write_lines
from streamml.cli.commands.settings import EvaluateSettings
from streamml.data.predictions import Predictions
from streamml.errors import UserError
from streamml.evaluation import Evaluation
from streamml.model import warm_up
from streamml.model.atomic_write import replacing
from streamml.recipe import Recipe
from streamml.report import render_page, render_table
from streamml.wire.predictions import encode_predictions


def run(settings: EvaluateSettings) -> None:
    outputs = {"--predictions": settings.predictions, "--report": settings.report}
    check_outputs(outputs, [settings.file, settings.test, settings.labels_xml, settings.model])
    model, trained = starting_model(settings.model, settings)
    if settings.file == settings.test == STDIN:
        raise UserError("FILE and --test cannot both be standard input")
    with ExitStack() as files:
        data = files.enter_context(open_input(settings.file, settings, label_names=model.labels, trained=trained))
        data.check_readable_again(settings)
        test = files.enter_context(open_input(settings.test, settings, like=data)) if settings.test else None
        write = None
        if settings.predictions:
            write = _prediction_writer(files.enter_context(replacing(settings.predictions)), test or data)
        warm_up(model.recipe)
        evaluation = Evaluation(model, window=settings.window, on_predictions=write)
        results = _measure(evaluation, data, test, settings)
        results["settings"] = _describe(model.recipe, data, test, settings)
        if settings.report:
            files.enter_context(replacing(settings.report)).write(render_page(results).encode())
    if settings.as_json:
        print_json(results)
    else:
        print(render_table(results, per_label=settings.per_label))


def _measure(evaluation: Evaluation, data: Input, test: Input | None, settings: EvaluateSettings) -> dict[str, Any]:
    for source in filter(None, (data, test)):
        evaluation.declare(source.dataset.declared_labels or ())
    if test:
        evaluation.train(data, passes=settings.passes, refit=settings.refit)
        evaluation.test(test)
    else:
        evaluation.prequential(data, **settings.protocol())
    data.warn_if_sorted()
    results = evaluation.results()
    if not results["documents"]:
        rows = f"row after --warm {settings.warm}" if settings.warm else "row"
        raise UserError(f"{(test or data).name} has no {rows} whose labels are all known, so there is nothing to score")
    if not results["labels"]:
        raise UserError(f"--label-map and --allowed-labels leave none of the labels in {data.name}")
    return results | {"skipped": sum(source.dataset.skipped for source in filter(None, (data, test)))}


def _prediction_writer(file: IO[bytes], source: Input) -> Callable[[Predictions], None]:
    ids = source.waiting_ids = deque()

    def write(predictions: Predictions) -> None:
        write_lines(file, encode_predictions(predictions, [ids.popleft() for _ in range(len(predictions))]))

    return write


def _describe(recipe: Recipe, data: Input, test: Input | None, settings: EvaluateSettings) -> dict[str, Any]:
    if test:
        protocol = {
            "protocol": "train then test",
            "test": test.name,
            "passes": settings.passes,
            "refit": settings.refit,
        }
    else:
        protocol = {"protocol": "prequential", **settings.protocol()}
    if settings.model:
        protocol["started_from"] = str(settings.model)
    return {"file": data.name, "read_as": data.dataset.description, **protocol, "model": recipe.as_dict()}
