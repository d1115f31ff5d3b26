"""The commands that need Kafka. The `streamml` command finds them through an entry point."""

from streamml.cli import Command

COMMANDS: list[Command] = []
