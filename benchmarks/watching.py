"""What HTTP clients cost the stream."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from typing import NamedTuple

from benchmarks.bench import Bench
from benchmarks.rig import HOST, new_rig
from benchmarks.service import BACKLOG, reuters_documents, warm_up
from benchmarks.tables import Table, microseconds
from benchmarks.timing import Cost, alternate


class Client(NamedTuple):
    path: str
    pause: float  # seconds between requests
    body: bytes | None = None


def _keep_asking(port: int, client: Client, done: threading.Event) -> None:
    with closing(HTTPConnection(HOST, port)) as connection:
        while not done.wait(client.pause):
            connection.request("POST" if client.body else "GET", client.path, client.body)
            response = connection.getresponse()
            if response.read() and response.status != 200:
                raise RuntimeError(f"{client.path} answered {response.status}")


def _cost(clients: Sequence[Client]) -> Cost:
    backlog, done = reuters_documents(BACKLOG), threading.Event()
    with new_rig() as rig, ThreadPoolExecutor(len(clients) or 1) as pool:
        [port] = rig.serve("kafka-python")
        warm_up(rig)
        asking = [pool.submit(_keep_asking, port, client, done) for client in clients]
        try:
            cost = rig.drain(backlog)
        finally:
            done.set()
        for client_thread in asking:
            client_thread.result()
    return cost


def watching(bench: Bench) -> Iterator[Table]:
    """The other way round, this is what HTTP clients cost a busy stream. They run on the same cores."""
    table = Table(
        "A worker on a backlog of labelled reuters, while it answers HTTP",
        ("clients", "documents a second", "CPU µs", "CPU against none"),
    )
    crowds = {
        "none": [],
        "five dashboards, and a scrape each second": [Client("/metrics", 1), *[Client("/status", 1)] * 5],
        "eight calling `/predict` without pause": [Client("/predict", 0, reuters_documents(1, labelled=False)[0])] * 8,
    }
    costs = alternate({name: partial(_cost, clients) for name, clients in crowds.items()}, min(bench.runs, 2))
    for name, cost in costs.items():
        ratio = f"{cost.cpu / costs['none'].cpu:.2f}x"
        table.add(name, f"{BACKLOG / cost.wall:,.0f}", microseconds(cost.cpu, BACKLOG), ratio)
    yield table
