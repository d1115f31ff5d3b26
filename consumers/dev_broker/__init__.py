"""The embedded broker, for the demo, development and tests: librdkafka's mock cluster behind a relay."""
