import pytest

from consumers.kafka import writer
from consumers.kafka.port import Outgoing, Unavailable

RECORDS = Outgoing("topic", 0, [None], [b"value"])


def test_not_every_send_of_an_outage_waits_for_a_producer(monkeypatch):
    attempts, now = [], [0]
    monkeypatch.setattr(writer.time, "monotonic", lambda: now[0])

    def unreachable():
        attempts.append(now[0])
        raise Unavailable("down")

    renewing = writer.RenewingWriter(unreachable)
    for now[0] in (0, 1, 2, 10):
        with pytest.raises(Unavailable, match="down"):
            renewing.send(RECORDS).done()
    assert attempts == [0, 10]
