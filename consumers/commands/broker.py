"""`streamml broker`: the embedded broker alone."""

import logging
import threading
from contextlib import closing, suppress

from consumers.commands.session import interrupt_on_termination
from consumers.commands.settings import BrokerSettings
from consumers.dev_broker.server import EmbeddedBroker

log = logging.getLogger(__name__)


def run(settings: BrokerSettings) -> None:
    interrupt_on_termination()
    broker = EmbeddedBroker(settings.port, settings.partitions, inputs=[settings.documents_topic])
    with suppress(KeyboardInterrupt), closing(broker):
        log.info(
            "A broker for development: %d partitions a topic, 5 MB a partition, and all is gone when it stops (Ctrl-C)",
            settings.partitions,
        )
        print(broker.address, flush=True)
        threading.Event().wait()
