"""`streamml serve`: the shell that gives a worker its sockets, files, clock and signals."""

import gc
import logging
import signal
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from consumers.errors import Halt
from consumers.formats.assembly import Formats
from consumers.journal.first_model import first_manifest, first_model, initial_file, read_header
from consumers.journal.manifest import Manifest
from consumers.kafka.connect import connect
from consumers.kafka.port import KafkaError, Unavailable
from consumers.monitoring.file import StoredMonitor
from consumers.monitoring.monitor import Monitor
from consumers.replica.checkpointer import Checkpoint
from consumers.replica.served_model import ServedModel
from consumers.review.marking import Marker
from consumers.settings import ServeSettings
from consumers.worker.loop import Worker, WorkerParts
from consumers.worker.startup import find_group
from consumers.worker.state_folder import StateFolder, unusable
from consumers.worker.status import Status
from streamml.errors import CapacityError
from streamml.evaluation.saved import TrainedLabels
from streamml.model.precompile import second_core
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser
from streamml.wire.usage import Usage

log = logging.getLogger(__name__)

T = TypeVar("T")

_DRAIN_SECONDS = 8  # inside the ten that Docker allows


class _Stopped(Exception):
    """A stop was asked for before the worker began."""


def run(settings: ServeSettings) -> None:
    stop = threading.Event()

    def on_signal(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once, which is safe too
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    serve(settings, stop)


def serve(settings: ServeSettings, stop: threading.Event, status: Status | None = None) -> None:
    """Work until `stop` is set, then finish what was begun. Raises `UserError` when a guarantee cannot be kept."""
    try:
        with ExitStack() as stack:
            _work(_start(settings, stop, status or Status(), stack), stop)
    except _Stopped:
        pass
    except KafkaError as error:
        raise Halt(f"Kafka: {error}") from None
    except CapacityError as error:
        advice = "run `streamml rebuild` with settings that fit, or with --allowed-labels"
        raise Halt(f"{error}. Nothing is lost: {advice}") from None
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise
        raise unusable(settings.state_dir, error) from None


def _start(settings: ServeSettings, stop: threading.Event, status: Status, stack: ExitStack) -> Worker:
    folder = stack.enter_context(closing(StateFolder(settings.state_dir, status)))
    if settings.http_port != 0:
        from consumers.web.server import serving  # slow to import

        stack.enter_context(serving(settings, status))
    first_manifest(settings, settings)  # so that a mistake in the model settings is told while Kafka is down too
    cluster = stack.enter_context(closing(connect(settings)))
    checkpoint = folder.load()
    saved = section.manifest if checkpoint and (section := checkpoint.get(Checkpoint)) else None

    def patiently(question: Callable[[], T]) -> T:
        while not stop.is_set():
            status.heartbeat = time.monotonic()
            try:
                return question()
            except Unavailable as error:
                log.warning("Waiting for Kafka: %s", error)
                status.note_outage(error)
                stop.wait(1)
        raise _Stopped

    topics, manifest = patiently(lambda: find_group(cluster, settings, saved))
    initial_model = initial_file(manifest, settings.initial_model)
    parser = Parser(settings, _trained_fields(initial_model))
    formats = stack.enter_context(closing(Formats(settings, parser, time)))
    monitor = stack.enter_context(closing(StoredMonitor(folder.path, auditing=settings.review_rates[0] > 0)))
    if initial_model and (trained := read_header(initial_model).snapshot.get(TrainedLabels)):
        monitor.expect(trained)
    served_model = _served_model(settings, parser, manifest, monitor)
    if saved and saved.id != manifest.id:
        log.info("The journal was rebuilt, so the state in %s is deleted and made anew", settings.state_dir)
        folder.clear()
        checkpoint = None

    store = folder.open_store(manifest) if settings.join_window_ms else None
    if store is None:
        folder.delete_store()  # nothing would ever expire its text
    rows = folder.open_rows(manifest) if settings.envelope else None
    background = stack.enter_context(ThreadPoolExecutor(1, "rebuilt"))

    def new_model(rebuilt: Manifest) -> Future[ServedModel]:
        return background.submit(_served_model, settings, parser, rebuilt)

    parts = WorkerParts(
        formats.decoder(rows), formats.output, folder, store, status, time, new_model, formats.prepare, rows
    )
    worker = patiently(lambda: Worker(settings, cluster, topics, manifest, served_model, parts))
    stack.callback(worker.close)
    worker.start(checkpoint)
    status.served_model = served_model
    gc.freeze()  # so that no collection walks the compiler's objects while documents wait
    return worker


def _served_model(
    settings: ServeSettings, parser: Parser, manifest: Manifest, monitor: Monitor | None = None
) -> ServedModel:
    served_model = ServedModel(
        partial(first_model, manifest, settings),
        parser,
        explain=settings.explain,
        model_id=manifest.model_id,
        marker=Marker(*settings.review_rates),
        monitor=monitor,
    )
    with second_core(served_model.model.recipe):
        served_model.warm_up()
    return served_model


def _trained_fields(initial_model: Path | None) -> FieldSettings:
    """The fields that `streamml train` read for the initial model."""
    usage = read_header(initial_model).snapshot.get(Usage) if initial_model else None
    return (usage or Usage()).settings()


def _work(worker: Worker, stop: threading.Event) -> None:
    while not stop.is_set():
        worker.run_round()
    worker.stop()
    deadline = time.monotonic() + _DRAIN_SECONDS
    while not worker.drained:
        if time.monotonic() > deadline:
            log.warning("Stopping with work unconfirmed, which the next owner will do again")
            return
        worker.run_round()
    worker.save()
    log.info("Stopping, with all work in the journal")
