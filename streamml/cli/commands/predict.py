"""`streamml predict`"""

import sys

from streamml.cli.commands.inputs import open_input
from streamml.cli.commands.models import saved_model
from streamml.cli.commands.outputs import write_lines
from streamml.cli.commands.settings import PredictSettings
from streamml.model import warm_up
from streamml.model.precompile import second_core
from streamml.wire.predictions import encode_predictions


def run(settings: PredictSettings) -> None:
    model, trained = saved_model(settings.model, settings)
    with open_input(settings.file, settings, labelled=False, label_names=model.labels, trained=trained) as data:
        with second_core(model.recipe):
            warm_up(model.recipe)
        for batch, ids in data.blocks(progress=not sys.stdout.isatty()):
            batch.vectors = model.embed(batch.texts, batch.vectors)
            predictions = model.run(batch.unlabelled(), explain=settings.explain)
            write_lines(sys.stdout.buffer, encode_predictions(predictions, ids))
            sys.stdout.buffer.flush()  # the input may be a live pipe
