"""`streamml train`"""

import logging

from streamml.cli.commands.inputs import open_input
from streamml.cli.commands.outputs import check_outputs
from streamml.cli.commands.settings import TrainSettings
from streamml.errors import UserError
from streamml.evaluation import train
from streamml.model import Model, warm_up
from streamml.model.atomic_write import is_stream

log = logging.getLogger(__name__)


def run(settings: TrainSettings) -> None:
    recipe = settings.recipe()
    check_outputs({"--out": settings.out}, [settings.file, settings.labels_xml])
    if is_stream(settings.out):
        raise UserError(f"--out needs the name of a file, not {settings.out}")
    with open_input(settings.file, settings) as data:
        data.check_readable_again(settings)
        warm_up(recipe)
        model = Model(recipe)
        train(model, data, passes=settings.passes, refit=settings.refit)
    data.warn_if_sorted()
    if not model.labels:
        raise UserError(f"--label-map and --allowed-labels leave none of the labels in {data.name}")
    model.save(settings.out, data.dataset.usage.as_dict())
    log.info("Wrote %s: %s examples, %s labels", settings.out, f"{model.learned:,}", f"{len(model.labels):,}")
