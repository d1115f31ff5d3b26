"""Why a worker stops, or waits, of its own accord."""

from consumers.kafka.port import Partition
from streamml.errors import UserError


class Halt(UserError):
    """Going on would break a guarantee. The message is one line with the cause and the way out."""


class RegistryUnavailable(Exception):
    """The schema registry did not answer, or may answer otherwise later."""


def offsets_ahead(group: str, partition: Partition, journal: str) -> Halt:
    return Halt(
        f"the group {group} has read further in {partition} than the journal {journal} records: the journal was lost, "
        "or is not this group's. Name the right --journal-topic, or start a new --group"
    )


def newer_release(evidence: str) -> Halt:
    return Halt(f"{evidence}, so a newer streamml wrote it. Nothing is lost: upgrade this one")


def unfinished_rebuild(journal: str) -> Halt:
    return Halt(
        f"the rebuild into {journal} has not finished: wait for it. If it died, delete that topic and run it again"
    )
