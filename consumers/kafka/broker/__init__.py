"""A one-node Kafka broker for the demo, development and tests. It keeps every record until it stops.

It speaks the protocol as Kafka 2.4 did, through the message classes that kafka-python generates from Kafka's schemas.
"""
