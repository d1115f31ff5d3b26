"""The adapter for kafka-python."""
