"""The figures that the dashboard asks for each second. One that is not known now is null, never its last value."""

import codecs
import json
import time
from dataclasses import asdict
from typing import Any

import orjson

from consumers.join.labels import settle
from consumers.replica.served_model import ServedModel
from consumers.settings import ServeSettings
from consumers.web.gateway import Report
from consumers.web.health import QUIET_SECONDS, in_contact, why_blocked, why_stuck
from consumers.web.traffic import Traffic
from consumers.worker.recent import PREVIEW_CHARACTERS, DeadLetterKind, RecentPrediction
from consumers.worker.status import Status

_LATENCY_SECONDS = 60  # after the last prediction, for which its latency is still shown


def figures(
    settings: ServeSettings, status: Status, traffic: Traffic, report: Report | None, to_review: int | None
) -> bytes:
    now, served_model, live = time.time(), status.served_model, in_contact(status)
    silence = time.monotonic() - status.heartbeat
    predictions = [_prediction(each, served_model) for each in status.recent.predictions()] if served_model else []
    return orjson.dumps(
        {
            "time": now,
            "group": settings.group,
            "topic": settings.documents_topic,
            "text_field": (*settings.text_field, "text")[0],
            "state": status.state,
            "stuck": why_stuck(status, settings.stuck_seconds),
            "silent_seconds": silence if silence > QUIET_SECONDS else None,
            "blocked": why_blocked(status),
            "unsent": status.unsent._asdict(),
            "brokers": settings.bootstrap_servers,
            "connected": live,
            "contact_time": status.contact_time,
            "kafka_problem": status.kafka_problem,
            "registry_problem": status.registry_problem,
            "partitions": status.partitions,
            "counters": asdict(status.counters),
            "lag": status.lag._asdict() if live else None,
            "median_latency": status.latency.recent(0.5) if now - status.latency.time < _LATENCY_SECONDS else None,
            "waiting_documents": status.waiting_documents,
            "join_window": settings.join_window,
            "checkpoint_time": status.checkpoint_time,
            "review": settings.review_topic and {"waiting": to_review},
            "marks": status.marks,
            "traffic": traffic.curves(),
            "model": report and orjson.Fragment(report.json),
            "predictions": predictions,
            "dead_letters": list(map(_dead_letters, status.recent.dead_letters())),
        }
    )


def _prediction(recent: RecentPrediction, served_model: ServedModel) -> dict[str, Any]:
    message = json.loads(recent.message)  # orjson, like JavaScript, would round a long id
    truth = settle([message["labels"], *map(served_model.rules.apply, recent.truths)]).present
    return {
        "time": recent.time,
        "id": str(message["id"]),
        "text": recent.text[:PREVIEW_CHARACTERS] + "\u2026" * (len(recent.text) > PREVIEW_CHARACTERS),
        "chosen": [(label, message["scores"][label]) for label in message["labels"]],
        "truth": sorted(truth) if recent.truths else None,
    }


def _dead_letters(kind: DeadLetterKind) -> dict[str, Any]:
    cut = len(kind.value) > PREVIEW_CHARACTERS
    decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")  # it holds back a character that was cut
    return kind._asdict() | {"value": decoder.decode(kind.value[:PREVIEW_CHARACTERS], not cut) + "\u2026" * cut}
