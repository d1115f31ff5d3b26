"""Takes documents out of the review topic, and so out of every worker's queue."""

from collections.abc import Container
from contextlib import closing

from consumers.journal.topic import deliver, patiently, read_span
from consumers.kafka.port import Cluster, Partition
from consumers.review.records import PARTITION, Note, note_records, read_records

_NOTES_A_WRITE = 500


def erase(cluster: Cluster, topic: str, ids: Container[str]) -> set[str]:
    """Returns those that were there. Only they get a note, so a long list does not flood the topic."""
    if not patiently(lambda: cluster.partitions(topic)):
        return set()
    partition = Partition(topic, PARTITION)
    start, end = patiently(lambda: cluster.bounds([partition]))[partition]
    batches = read_span(cluster, partition, range(start, end))
    found = {record.id for records in batches for _, record in read_records(records) if record.id in ids}
    notes = [Note(name, "erased") for name in sorted(found)]
    with closing(cluster.writer()) as writer:
        for first in range(0, len(notes), _NOTES_A_WRITE):
            deliver(writer, [note_records(topic, notes[first : first + _NOTES_A_WRITE])])
    return found
