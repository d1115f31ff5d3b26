"""Kafka: one narrow port, an adapter for each client, and the embedded broker."""
