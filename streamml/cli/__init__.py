"""The `streamml` command, and its subcommands that work on files."""
