"""The real worker core against a Kafka, disks and a clock that exist in memory and fail on a seeded schedule."""
