"""Rows on their way to a model, and its answers."""
