"""The service on Avro, on change events and with records as output, against the same worker on plain JSON."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
import orjson

from benchmarks.bench import Bench
from benchmarks.rig import new_rig
from benchmarks.service import BACKLOG, WARM_UP, reuters_documents
from benchmarks.tables import Table, microseconds, verdict
from benchmarks.timing import Cost, alternate
from tests.service.formats.registry import StandInRegistry

TARGET = 0.6
DOCUMENTS = 22_000  # reuters twice over
_FIELDS = {"id": "long", "text": "string", "labels": ["null", {"type": "array", "items": "string"}]}
_SCHEMA = {"type": "record", "name": "Document", "fields": [{"name": n, "type": t} for n, t in _FIELDS.items()]}
_SOURCE = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "db": "shop", "schema": "public"}

# How the documents are written, the worker's flags, and whether the target applies.
CASES = {
    "plain JSON": ("json", (), False),
    "Avro in": ("avro", (), True),
    "`--output record`": ("json", ("--output", "record"), True),
    "Avro in and out": ("avro", ("--output-format", "avro"), False),
    "Debezium": ("event", ("--envelope", "debezium"), False),
}


def _event(row: dict[str, Any]) -> bytes:
    source = _SOURCE | {"table": "news", "ts_ms": 1_800_000_000_000, "txId": row["id"], "lsn": row["id"]}
    return orjson.dumps({"before": None, "after": row, "source": source, "op": "c", "ts_ms": 1_800_000_000_000})


def _id_of(registry: StandInRegistry) -> Callable[[bytes], int]:
    parsed = {}

    def id_of(value: bytes) -> int:
        if value[0]:
            record = orjson.loads(value)
            return record.get("after", record)["id"]
        if (number := int.from_bytes(value[:5])) not in parsed:
            parsed[number] = fastavro.parse_schema(orjson.loads(registry.schemas[number - 1]["schema"]))
        return int(fastavro.schemaless_reader(BytesIO(value[5:]), parsed[number])["id"])

    return id_of


def _cost(client: str, form: str, flags: tuple[str, ...]) -> Cost:
    with closing(StandInRegistry()) as registry, new_rig() as rig:
        write = {"json": orjson.dumps, "avro": registry.avro("documents-value", _SCHEMA), "event": _event}[form]
        rig.serve(client, *flags, *(("--schema-registry-url", registry.url) if form == "avro" else ()))
        for documents in (reuters_documents(WARM_UP, first_id=BACKLOG), reuters_documents(DOCUMENTS)):
            cost = rig.drain([write(orjson.loads(document)) for document in documents], _id_of(registry))
        return cost


def formats(bench: Bench) -> Iterator[Table]:
    """One worker drains a backlog of labelled reuters documents, written in each form, with the join on. The ratio
    compares its rate with the same client's on plain JSON. Each Debezium event creates a row, which is also stored.
    """
    table = Table(
        "Other formats against plain JSON, in documents a second",
        ("client and format", "rate", "CPU µs", "ratio", "target", ""),
    )
    for client in ("kafka-python", "librdkafka"):
        jobs = {name: partial(_cost, client, form, flags) for name, (form, flags, _) in CASES.items()}
        costs = alternate(jobs, bench.runs)
        for name, cost in costs.items():
            ratio, has_target = costs["plain JSON"].wall / cost.wall, CASES[name][2]
            target = (f"{TARGET}x", verdict(ratio >= TARGET)) if has_target else ("", "")
            figures = f"{DOCUMENTS / cost.wall:,.0f}", microseconds(cost.cpu, DOCUMENTS), f"{ratio:.2f}x"
            table.add(f"{client}, {name}", *figures, *target)
    yield table
