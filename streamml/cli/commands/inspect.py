"""`streamml inspect`"""

from typing import Any

from streamml.cli.commands.inputs import model_file
from streamml.cli.commands.outputs import print_json
from streamml.cli.commands.settings import InspectSettings
from streamml.evaluation import Accuracy
from streamml.model import Model
from streamml.model.file import Snapshot
from streamml.report import render_model


def run(settings: InspectSettings) -> None:
    path = model_file(settings.model)
    snapshot = Snapshot.read(path)
    model = Model.restore(snapshot)
    facts: dict[str, Any] = {
        "file": str(path),
        "learned": model.learned,
        "labels": model.labels,
        "fingerprint": model.fingerprint(),
        "memory_bytes": model.nbytes,
        "settings": model.recipe.as_dict(),
    }
    if "accuracy" in snapshot.extra:  # a service's checkpoint
        accuracy = Accuracy.from_dict(snapshot.extra["accuracy"])
        facts["accuracy"] = accuracy.cumulative() | {"rolling": accuracy.rolling(), "per_label": accuracy.per_label()}
    if settings.as_json:
        print_json(facts)
    else:
        print(render_model(facts))
