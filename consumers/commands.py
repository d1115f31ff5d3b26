"""The commands that need Kafka. The `streamml` command finds them through an entry point."""

from consumers.demo.settings import DemoSettings, SampleSettings
from consumers.settings import ExportSettings, RebuildSettings, ServeSettings
from consumers.tools.settings import BrokerSettings, ProduceSettings, TailSettings
from streamml.cli import Command

COMMANDS = [
    Command("demo", "Watch the service learn, on a broker of its own.", DemoSettings, "consumers.demo.play:run"),
    Command("sample", "Print a generated stream of labelled news.", SampleSettings, "consumers.demo.sample:run"),
    Command("serve", "Tag a Kafka topic of documents, and keep learning.", ServeSettings, "consumers.serve:run"),
    Command("broker", "Run a small Kafka broker for development.", BrokerSettings, "consumers.tools.broker:run"),
    Command("produce", "Send a file to a topic.", ProduceSettings, "consumers.tools.produce:run"),
    Command("tail", "Print the predictions, or another topic.", TailSettings, "consumers.tools.tail:run"),
    Command(
        "rebuild", "Copy the journal with new settings or fewer examples.", RebuildSettings, "consumers.rebuild:run"
    ),
    Command("export", "Print the journal's examples as JSON Lines.", ExportSettings, "consumers.export:run"),
]
