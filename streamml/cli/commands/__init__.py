"""The commands that work on files, without Kafka."""

from streamml.cli.app import Command
from streamml.cli.commands.settings import (
    CompareSettings,
    EvaluateSettings,
    InspectSettings,
    PredictSettings,
    TrainSettings,
)

COMMANDS = [
    Command("evaluate", "Measure accuracy on a labelled file.", EvaluateSettings, "streamml.cli.commands.evaluate:run"),
    Command(
        "compare",
        "Run settings side by side, and say which are better.",
        CompareSettings,
        "streamml.cli.commands.compare:run",
    ),
    Command(
        "train", "Learn from a labelled file and save the model.", TrainSettings, "streamml.cli.commands.train:run"
    ),
    Command("predict", "Tag a file with a saved model.", PredictSettings, "streamml.cli.commands.predict:run"),
    Command(
        "inspect", "Describe a saved model or a state folder.", InspectSettings, "streamml.cli.commands.inspect:run"
    ),
]
