import logging

import pytest

from consumers.join import matching
from consumers.join.store import JoinStore
from consumers.join.windowed import WindowedJoin
from consumers.journal import format as journal_format
from consumers.journal.validity import Validator
from consumers.replica.checkpointer import Checkpointer
from consumers.topics import document_columns as rows
from consumers.topics.reader import InputReader
from consumers.worker.owned_partition import OwnedPartition
from tests.service.simulation.machine import RecordingModel
from tests.service.simulation.world import World

SCHEDULES_A_TEST = 500


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that a few records cross every boundary."""
    monkeypatch.setattr(journal_format, "PART_BYTES", 150)
    monkeypatch.setattr(rows, "_BLOCK_ROWS", 2)
    monkeypatch.setattr("consumers.join.windowed._WORTH_A_THREAD", 2)
    monkeypatch.setattr(matching, "FEEDBACK_AT_ONCE", 2)
    monkeypatch.setattr("consumers.worker.owned_partition._FEEDBACK_LAG", 1)
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.parametrize("part", [*range(3), *(pytest.param(part, marks=pytest.mark.slow) for part in range(3, 60))])
def test_guarantees_hold_under_random_faults(part):
    for seed in range(part * SCHEDULES_A_TEST, (part + 1) * SCHEDULES_A_TEST):
        try:
            World(seed).run()
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise


def commit_before_predictions_are_acknowledged(patch):
    add = OwnedPartition.add
    patch(OwnedPartition, "add", lambda self, batch: (batch.deliveries.clear(), add(self, batch)))


def accept_entries_of_older_claims(patch):
    patch(Validator, "_is_next", lambda self, frame: frame.sequence == self.cursor.sequence + len(self._parts))


def accept_any_sequence_number(patch):
    patch(Validator, "_is_next", lambda self, frame: frame.claim == self.cursor.claim)


def keep_the_model_when_fenced(patch):
    patch(OwnedPartition, "learned_unconfirmed", False)


def checkpoint_unconfirmed_examples(patch):
    begin = Checkpointer.begin
    patch(Checkpointer, "begin", lambda self, unconfirmed: begin(self, ()))


def trust_an_acknowledged_entry_to_arrive(patch):
    patch("consumers.worker.owned_partition._READ_BACK_SECONDS", float("inf"))


def take_input_without_restoring_documents(patch):
    rewind = JoinStore.rewind
    patch(JoinStore, "rewind", lambda self, partition, floor, position: rewind(self, partition, position, position))


def take_input_without_restoring_feedback(patch):
    patch(WindowedJoin, "_lacks_feedback", lambda self, progress: False)


def forget_the_feedback_that_others_matched(patch):
    add = JoinStore.add_matches
    patch(JoinStore, "add_matches", lambda self, owner, matches, valid: valid or add(self, owner, matches, valid=True))


def learn_feedback_that_changes_nothing(patch):
    patch(matching, "new_example", lambda own, history, match, rules: (match.truth, False))


def expire_by_the_clock_despite_a_backlog(patch):
    patch(InputReader, "time_passed", lambda self, partition: int(1000 * self.clock._clock.time()))


def resolve_feedback_without_the_other_partitions(patch):
    resolve = matching.Matcher.resolve
    patch(matching.Matcher, "resolve", lambda self, progress, everyone: resolve(self, progress, everyone[:1]))


def keep_the_old_model_after_a_rebuild(patch):
    patch(RecordingModel, "adopt", lambda self, rebuilt: setattr(self, "manifest", rebuilt.manifest))


@pytest.mark.parametrize(
    "mistake",
    [
        commit_before_predictions_are_acknowledged,
        accept_entries_of_older_claims,
        accept_any_sequence_number,
        keep_the_model_when_fenced,
        checkpoint_unconfirmed_examples,
        trust_an_acknowledged_entry_to_arrive,
        take_input_without_restoring_documents,
        take_input_without_restoring_feedback,
        forget_the_feedback_that_others_matched,
        learn_feedback_that_changes_nothing,
        expire_by_the_clock_despite_a_backlog,
        resolve_feedback_without_the_other_partitions,
        keep_the_old_model_after_a_rebuild,
    ],
)
def test_the_audit_catches_a_worker_that_breaks_a_rule(mistake, monkeypatch):
    mistake(monkeypatch.setattr)
    for seed in range(4 * SCHEDULES_A_TEST):
        try:
            World(seed).run()
        except Exception as error:
            if str(error).startswith(("answered", "learned once", "tested first", "the workers never")):
                return
    pytest.fail("no schedule showed the mistake")
