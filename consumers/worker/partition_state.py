"""The states of a partition that a worker owns, and every move between them."""

from enum import Enum, auto


class PartitionState(Enum):
    CLAIMING = auto()  # the claim is sent; entries of the last owner may still come before it
    RESTORING = auto()  # the claim is read back; the join reads the documents and feedback that it lacks
    TAGGING = auto()
    DRAINING = auto()  # no more input is taken, and the work in hand goes into the journal
    RELEASED = auto()


class Event(Enum):
    CLAIM_READ = auto()
    RESTORED = auto()
    REVOKED = auto()  # the group gave the partition to another worker, or this one is stopping
    DRAINED = auto()
    FENCED = auto()  # a newer claim voids whatever this worker writes after it


TRANSITIONS = {
    (PartitionState.CLAIMING, Event.CLAIM_READ): PartitionState.RESTORING,
    (PartitionState.CLAIMING, Event.REVOKED): PartitionState.RELEASED,
    (PartitionState.CLAIMING, Event.FENCED): PartitionState.RELEASED,
    (PartitionState.RESTORING, Event.RESTORED): PartitionState.TAGGING,
    (PartitionState.RESTORING, Event.REVOKED): PartitionState.DRAINING,
    (PartitionState.RESTORING, Event.FENCED): PartitionState.RELEASED,
    (PartitionState.TAGGING, Event.REVOKED): PartitionState.DRAINING,
    (PartitionState.TAGGING, Event.FENCED): PartitionState.RELEASED,
    (PartitionState.DRAINING, Event.REVOKED): PartitionState.DRAINING,
    (PartitionState.DRAINING, Event.DRAINED): PartitionState.RELEASED,
    (PartitionState.DRAINING, Event.FENCED): PartitionState.RELEASED,
}
READING = PartitionState.RESTORING, PartitionState.TAGGING
