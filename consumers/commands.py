"""The commands that need Kafka. The `streamml` command finds them through an entry point."""

from consumers.settings import ExportSettings, RebuildSettings, ServeSettings
from streamml.cli import Command

COMMANDS = [
    Command("serve", "Tag a Kafka topic of documents, and keep learning.", ServeSettings, "consumers.serve:run"),
    Command(
        "rebuild", "Copy the journal with new settings or fewer examples.", RebuildSettings, "consumers.rebuild:run"
    ),
    Command("export", "Print the journal's examples as JSON Lines.", ExportSettings, "consumers.export:run"),
]
