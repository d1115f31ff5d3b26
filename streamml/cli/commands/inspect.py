"""`streamml inspect`"""

import json
from typing import Any

from streamml.cli.commands.inputs import model_file
from streamml.cli.commands.settings import InspectSettings
from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SavedAccuracy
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
    if saved := snapshot.get(SavedAccuracy):  # a service's checkpoint
        accuracy = Accuracy.from_dict(saved.state["accuracy"])
        details = {"source": saved.source, "rolling": accuracy.rolling(), "per_label": accuracy.per_label()}
        facts["accuracy"] = accuracy.cumulative() | details
    print(json.dumps(facts) if settings.as_json else render_model(facts))
