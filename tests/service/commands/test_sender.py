from contextlib import closing

from consumers.commands.sender import Sender
from tests.service.brokers import eventually, read_all


def test_what_was_sent_arrives_while_the_caller_waits_for_more_input(broker, cluster):
    cluster.create(topic := broker.name("notes"), None, {})
    with closing(cluster.writer()) as writer:
        sender = Sender(writer)
        for _ in range(3):
            sender.send(topic, [b"key"] * 10, [b"value"] * 10)
        eventually(lambda: sum(map(len, read_all(cluster, topic))) == 30, 20)
