"""The Kafka service: messages in, tags out, on a journal that loses nothing."""
