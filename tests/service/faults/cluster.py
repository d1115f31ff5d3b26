"""What befalls a cluster of three brokers, and the network between it and the workers."""

import time

from tests.apache.cluster import PATIENCE
from tests.waiting import eventually


class ClusterFaults:
    """Each public method is a fault. It ends with every broker running, though perhaps not yet in sync.

    `topics` gives the names of the topics that are in use.
    """

    def __init__(self, kafka, topics, rng):
        self._kafka, self._topics, self._rng = kafka, topics, rng

    def kill_broker(self):
        self._kafka.await_health()
        with self._kafka.without(self._rng.choice(self._kafka.nodes)):
            self._last(0, 5)

    def kill_controller(self):
        self._kafka.await_health()
        with self._kafka.without(self._kafka.controller()):
            self._last(0, 5)

    def rolling_restart(self):
        for node in self._kafka.nodes:
            self._kafka.await_health()
            node.stop()
            node.start()

    def cut_off_broker(self):
        self._kafka.await_health()
        node = self._rng.choice(self._kafka.nodes)
        node.freeze()
        self._last(1, 7)
        node.thaw()

    def move_leaders(self):
        self._kafka.await_health()
        self._reassign(self._partitions(), 3)

    def reassign_partitions(self):
        """Each loses a replica, and then has it copied back."""
        self._kafka.await_health()
        partitions = self._rng.sample(self._partitions(), 6)
        self._reassign(partitions, 2)
        self._reassign(partitions, 3)

    def too_few_in_sync(self):
        self._kafka.await_health()
        self._kafka.configure(topics := self._topics(), {"min.insync.replicas": "3"})
        (node := self._rng.choice(self._kafka.nodes)).kill()
        eventually(lambda: len(self._kafka.metadata().brokers) == 2, PATIENCE, "the loss of a broker", every=0.3)
        self._last(1, 3)
        self._kafka.configure(topics, {"min.insync.replicas": "2"})
        node.start()

    def cut_network(self):
        self._kafka.network.go_down()
        self._mend_network()

    def silence_network(self):
        self._kafka.network.fall_silent()
        self._mend_network()

    def silence_one_broker(self):
        self._kafka.network.fall_silent([self._rng.choice(self._kafka.nodes).relay_port])
        self._mend_network()

    def lose_answers(self):
        self._kafka.network.lose_answers()
        self._mend_network()

    def _mend_network(self):
        self._last(0.2, 5)
        self._kafka.network.come_up()

    def _last(self, least, most):
        time.sleep(self._rng.uniform(least, most))

    def _partitions(self):
        names, found = [*self._topics(), "__consumer_offsets"], self._kafka.metadata().topics
        return [(topic, number) for topic in names for number in found[topic].partitions]

    def _reassign(self, partitions, replicas):
        self._kafka.reassign({each: self._rng.sample(range(3), replicas) for each in partitions})


def fault_names(faults):
    return [name for name in vars(faults) if not name.startswith("_")]
