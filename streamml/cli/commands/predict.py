"""`streamml predict`"""

import sys

from streamml.cli.commands.inputs import open_input
from streamml.cli.commands.models import saved_model
from streamml.cli.commands.outputs import write_lines
from streamml.cli.commands.settings import PredictSettings
from streamml.data.batch import Batch
from streamml.data.predictions import Predictions
from streamml.model import Model, warm_up
from streamml.model.explanation import Explanation
from streamml.wire.predictions import encode_predictions


def run(settings: PredictSettings) -> None:
    model, trained = saved_model(settings.model, settings)
    with open_input(settings.file, settings, labelled=False, label_names=model.labels, trained=trained) as data:
        warm_up(model.recipe)
        for batch, ids in data.blocks(progress=not sys.stdout.isatty()):
            batch.vectors = model.embed(batch.texts, batch.vectors)
            predictions = model.run(batch.unlabelled())
            explanations = _explain(model, batch, predictions) if settings.explain else None
            write_lines(sys.stdout.buffer, encode_predictions(predictions, ids, explanations=explanations))
            sys.stdout.buffer.flush()  # the input may be a live pipe


def _explain(model: Model, batch: Batch, predictions: Predictions) -> list[Explanation]:
    vectors = batch.vectors or [b""] * len(batch)
    return [
        model.explain(batch.texts[row], batch.numbers.row(row) if batch.numbers else None, tags.labels, vectors[row])
        for row, tags in enumerate(predictions)
    ]
