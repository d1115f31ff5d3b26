"""Whether a worker is alive, and whether it is ready."""

import time

from consumers.worker.status import Status

_PATIENCE_AT_START = 10  # compiling and restoring take long steps, and a restart would only begin them again


def why_stuck(status: Status, limit_seconds: float) -> str | None:
    """A worker that waits for Kafka is not stuck: restarting it would not help."""
    silence = time.monotonic() - status.heartbeat
    patience = _PATIENCE_AT_START if status.state in ("starting", "restoring") else 1
    return f"stuck for {silence:.0f} s" if silence > patience * limit_seconds else None


def why_not_ready(status: Status, limit_seconds: float) -> str | None:
    return why_stuck(status, limit_seconds) or (None if status.state == "ready" else status.state)
