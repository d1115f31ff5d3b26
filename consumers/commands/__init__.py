"""The commands that need Kafka. The `streamml` command finds them through an entry point."""

from consumers.commands.settings import BrokerSettings, DemoSettings, ProduceSettings, SampleSettings, TailSettings
from consumers.settings import ExportSettings, RebuildSettings, ServeSettings
from streamml.cli.app import Command

COMMANDS = [
    Command(
        "demo", "Watch the service learn, on a broker of its own.", DemoSettings, "consumers.commands.demo.play:run"
    ),
    Command(
        "sample", "Print a generated stream of labelled news.", SampleSettings, "consumers.commands.demo.sample:run"
    ),
    Command(
        "serve", "Tag a Kafka topic of documents, and keep learning.", ServeSettings, "consumers.commands.serve:run"
    ),
    Command("broker", "Run a small Kafka broker for development.", BrokerSettings, "consumers.commands.broker:run"),
    Command("produce", "Send a file to a topic.", ProduceSettings, "consumers.commands.produce:run"),
    Command("tail", "Print the predictions, or another topic.", TailSettings, "consumers.commands.tail:run"),
    Command(
        "rebuild",
        "Copy the journal with new settings or fewer examples.",
        RebuildSettings,
        "consumers.commands.rebuild:run",
    ),
    Command("export", "Print the journal's examples as JSON Lines.", ExportSettings, "consumers.commands.export:run"),
]
