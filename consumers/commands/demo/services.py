"""The demo's broker and service, which run in threads of this process."""

import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from consumers.commands.serve import serve
from consumers.commands.settings import DemoSettings
from consumers.dev_broker.server import EmbeddedBroker
from consumers.kafka.settings import ClientSettings
from consumers.settings import HttpSettings, ServeSettings
from consumers.worker.status import Status
from streamml.settings.groups import ModelSettings

_REVIEW = {"review_topic": "review", "unsure_rate": 0.25}


@dataclass
class Services:
    broker: EmbeddedBroker
    settings: ServeSettings
    status: Status
    _service: Future[None]

    def check(self) -> None:
        """Raise what has stopped the service."""
        if self._service.done():
            self._service.result()


@contextmanager
def open_services(demo: DemoSettings) -> Iterator[Services]:
    """One partition, so that the predictions are exactly those of `streamml evaluate`."""
    if demo.log_level != "debug":  # its warnings are about the broker's limits, which the summary tells
        logging.getLogger("consumers").setLevel(logging.ERROR)
    passed_on = {*ModelSettings.model_fields, *ClientSettings.model_fields, *HttpSettings.model_fields}
    stop, status = threading.Event(), Status()
    with (
        closing(EmbeddedBroker(demo.port, partitions=1)) as broker,
        TemporaryDirectory(prefix="streamml-demo-") as folder,
        ThreadPoolExecutor(1, "service") as executor,
    ):
        given = demo.model_dump(include=passed_on, exclude_unset=True)
        given |= _REVIEW if demo.http_port != 0 else {}
        settings = ServeSettings(bootstrap_servers=(broker.address,), state_dir=Path(folder), **given)
        services = Services(broker, settings, status, executor.submit(serve, settings, stop, status))
        try:
            yield services
        finally:
            stop.set()
    services.check()
