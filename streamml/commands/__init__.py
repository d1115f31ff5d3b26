"""The commands that work on files, without Kafka."""

from streamml.cli import Command
from streamml.commands.settings import EvaluateSettings, InspectSettings, PredictSettings, TrainSettings

COMMANDS = [
    Command("evaluate", "Measure accuracy on a labelled file.", EvaluateSettings, "streamml.commands.evaluate:run"),
    Command("train", "Learn from a labelled file and save the model.", TrainSettings, "streamml.commands.train:run"),
    Command("predict", "Tag a file with a saved model.", PredictSettings, "streamml.commands.predict:run"),
    Command("inspect", "Describe a saved model or a state folder.", InspectSettings, "streamml.commands.inspect:run"),
]
