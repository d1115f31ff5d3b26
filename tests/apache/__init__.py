"""Real Apache Kafka for tests and benchmarks: jars from Maven, and KRaft brokers on loopback."""
