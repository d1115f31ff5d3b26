"""`streamml train`"""

import logging

from streamml.cli.commands.inputs import open_input
from streamml.cli.commands.outputs import check_outputs
from streamml.cli.commands.settings import TrainSettings
from streamml.data.batch import Batch
from streamml.errors import UserError
from streamml.evaluation import train
from streamml.evaluation.saved import TrainedLabels
from streamml.model import Model
from streamml.model.atomic_write import is_stream
from streamml.model.precompile import second_core
from streamml.readers import Usage

log = logging.getLogger(__name__)


def run(settings: TrainSettings) -> None:
    recipe = settings.recipe()
    check_outputs({"--out": settings.out}, [settings.file, settings.labels_xml, settings.taxonomy])
    if is_stream(settings.out):
        raise UserError(f"--out needs the name of a file, not {settings.out}")
    model, usage, labels = Model(recipe), Usage(), TrainedLabels()

    def count_labels(batch: Batch) -> None:
        labels.add(map(model.rules.apply, batch.truths))

    if settings.file:
        with second_core(recipe), open_input(settings.file, settings) as data:
            data.check_readable_again(settings)
            train(model, data, passes=settings.passes, refit=settings.refit, on_batch=count_labels)
        usage = data.dataset.usage
    if not model.labels:
        source = data.name if settings.file else settings.taxonomy
        raise UserError(f"--label-map and --allowed-labels leave none of the labels in {source}")
    model.save(settings.out, usage, labels)
    log.info("Wrote %s: %s examples, %s labels", settings.out, f"{model.learned:,}", f"{len(model.labels):,}")
