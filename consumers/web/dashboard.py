"""The dashboard: one fixed page, and the figures that it asks for each second."""

import json
import time
from base64 import b64encode
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

import orjson

from consumers.replica.served_model import ServedModel
from consumers.settings import ServeSettings
from consumers.web.gateway import Report
from consumers.web.health import why_stuck
from consumers.web.traffic import Traffic
from consumers.worker.status import RecentDeadLetter, RecentPrediction, Status
from streamml.report import asset


class Page:
    """It holds no data. Its policy lets only its own script and styles run, and lets no other site frame it."""

    def __init__(self) -> None:
        style, script = asset("style.css") + _own("dashboard.css"), asset("charts.js") + _own("dashboard.js")
        self.html = Template(_own("dashboard.html")).substitute(style=style, script=script)
        self.policy = (
            f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; connect-src 'self'; "
            "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )


def figures(settings: ServeSettings, status: Status, traffic: Traffic, report: Report | None) -> bytes:
    served_model = status.served_model
    predictions = (
        [_prediction(recent, served_model) for recent in list(status.recent_predictions)] if served_model else []
    )
    return orjson.dumps(
        {
            "time": time.time(),
            "group": settings.group,
            "topic": settings.documents_topic,
            "text_field": (*settings.text_field, "text")[0],
            "state": status.state,
            "stuck": why_stuck(status, settings.stuck_seconds),
            "connected": status.connected,
            "partitions": status.partitions,
            "counters": asdict(status.counters),
            "lag": status.lag._asdict(),
            "median_latency": status.latency.recent(0.5),
            "waiting_documents": status.waiting_documents,
            "checkpoint_time": status.checkpoint_time,
            "traffic": traffic.curves(),
            "model": report and orjson.Fragment(report.json),
            "predictions": predictions[::-1],
            "dead_letters": list(map(_dead_letter, list(status.recent_dead_letters)))[::-1],
        }
    )


def _prediction(recent: RecentPrediction, served_model: ServedModel) -> dict[str, Any]:
    message = json.loads(recent.message)  # orjson, like JavaScript, would round a long id
    return {
        "time": recent.time,
        "id": str(message["id"]),
        "text": recent.text,
        "chosen": [(label, message["scores"][label]) for label in message["labels"]],
        "truth": served_model.model.rules.apply(recent.labels),
    }


def _dead_letter(recent: RecentDeadLetter) -> dict[str, Any]:
    return recent._asdict() | {"value": recent.value.decode(errors="backslashreplace")}


def _own(name: str) -> str:
    return files("consumers.web").joinpath("assets", name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
