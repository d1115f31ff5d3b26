"""Whether a worker is alive, whether it is ready, and whether its figures are of the present."""

import time

from consumers.worker.status import Status

BLOCKED_SECONDS = 10.0  # for which a write may wait for the broker; a change of leader takes less
QUIET_SECONDS = 8.0  # without a round or an answer from Kafka, which is asked every 2 s
_PATIENCE_AT_START = 10  # compiling and restoring take long steps, and a restart would only begin them again


def why_stuck(status: Status, limit_seconds: float) -> str | None:
    """A worker that waits for Kafka is not stuck: restarting it would not help."""
    silence = time.monotonic() - status.heartbeat
    patience = _PATIENCE_AT_START if status.state in ("starting", "restoring") else 1
    return f"stuck for {silence:.0f} s" if silence > patience * limit_seconds else None


def why_blocked(status: Status) -> str | None:
    waited = status.unsent.seconds
    return f"unable to write to Kafka for {waited:.0f} s" if waited > BLOCKED_SECONDS else None


def why_no_model(status: Status, limit_seconds: float) -> str | None:
    """Why the model cannot be asked. It needs nothing of Kafka."""
    if (stuck := why_stuck(status, limit_seconds)) or status.state == "ready":
        return stuck
    return f"{status.state}, and waiting for Kafka" if status.kafka_problem else status.state


def why_not_ready(status: Status, limit_seconds: float) -> str | None:
    waiting = status.registry_problem and "waiting for the schema registry"
    return why_no_model(status, limit_seconds) or why_blocked(status) or waiting


def in_contact(status: Status) -> bool:
    """Whether Kafka has answered lately. If not, the lag is unknown."""
    return status.connected and time.time() - (status.contact_time or 0) < QUIET_SECONDS
