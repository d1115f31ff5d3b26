"""The commands that work on files, without Kafka."""

from streamml.cli.app import Command
from streamml.cli.commands import settings

COMMANDS = [
    Command(name, purpose, own, f"{__name__}.{name}:run")
    for name, own, purpose in (
        ("evaluate", settings.EvaluateSettings, "Measure accuracy on a labelled file."),
        ("compare", settings.CompareSettings, "Run settings side by side, and say which are better."),
        ("train", settings.TrainSettings, "Learn from a labelled file and save the model."),
        ("predict", settings.PredictSettings, "Tag a file with a saved model."),
        ("inspect", settings.InspectSettings, "Describe a saved model or a state folder."),
    )
]
