"""`streamml evaluate`"""

import json
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from typing import IO, Any

from streamml.cli.commands.inputs import STDIN, Input, open_input
from streamml.cli.commands.measuring import checked, command_line, described
from streamml.cli.commands.models import starting_model
from streamml.cli.commands.outputs import check_outputs, write_lines
from streamml.cli.commands.settings import EvaluateSettings
from streamml.data.predictions import Predictions
from streamml.errors import UserError
from streamml.evaluation import Evaluation, Mistakes
from streamml.model.atomic_write import replacing
from streamml.model.precompile import second_core
from streamml.report import render_page, render_table
from streamml.wire.predictions import encode_predictions


def run(settings: EvaluateSettings) -> None:
    outputs = {"--predictions": settings.predictions, "--report": settings.report}
    check_outputs(outputs, [settings.file, settings.test, settings.labels_xml, settings.taxonomy, settings.model])
    model, trained = starting_model(settings.model, settings)
    if settings.file == settings.test == STDIN:
        raise UserError("FILE and --test cannot both be standard input")
    with ExitStack() as files:
        files.enter_context(second_core(model.recipe))
        data = files.enter_context(open_input(settings.file, settings, label_names=model.labels, trained=trained))
        data.check_readable_again(settings)
        test = files.enter_context(open_input(settings.test, settings, like=data)) if settings.test else None
        messages = files.enter_context(replacing(settings.predictions)) if settings.predictions else None
        mistakes = Mistakes() if settings.report else None
        with_ids = _with_ids(test or data, messages, mistakes) if messages or mistakes else None
        evaluation = Evaluation(model, window=settings.window, on_predictions=with_ids, mistakes=mistakes)
        results = _measure(evaluation, data, test, settings)
        if settings.report:
            page = render_page(results, command_line("evaluate", settings))
            files.enter_context(replacing(settings.report)).write(page.encode())
    print(json.dumps(results) if settings.as_json else render_table(results, per_label=settings.per_label))


def _measure(evaluation: Evaluation, data: Input, test: Input | None, settings: EvaluateSettings) -> dict[str, Any]:
    sources = list(filter(None, (data, test)))
    for source in sources:
        evaluation.declare(source.dataset.declared_labels or ())
    protocol = {}
    if test:
        training = settings.model_dump(include={"passes", "refit"})
        protocol = {"protocol": "train then test", "test": test.name, **training}
        evaluation.train(data, **training)
        evaluation.test(test)
    else:
        evaluation.prequential(data, **settings.protocol())
    return checked(evaluation.results(), test or data, settings) | {
        "skipped": sum(source.dataset.skipped for source in sources),
        "sorted": not test and data.warn_if_sorted(),
        "settings": described(data, settings, evaluation.model.recipe, **protocol),
    }


def _with_ids(source: Input, messages: IO[bytes] | None, mistakes: Mistakes | None) -> Callable[[Predictions], None]:
    """Reunites the answers with their rows' ids, which a model never sees."""
    waiting = source.waiting_ids = deque()

    def take(predictions: Predictions) -> None:
        ids = [waiting.popleft() for _ in range(len(predictions))]
        if messages:
            write_lines(messages, encode_predictions(predictions, ids))
        if mistakes:
            mistakes.name_rows(ids)

    return take
