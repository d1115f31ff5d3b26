"""A worker: its loop, the partitions that it owns, and its state folder."""
