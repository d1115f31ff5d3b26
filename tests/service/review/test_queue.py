import random

from consumers.kafka.port import Partition, Records
from consumers.review import queue as queue_module
from consumers.review.queue import HOLD_MS, ReviewQueue
from consumers.review.records import MAX_BYTES, Note, ReviewDocument, document_records, note_records, read_records

DAY = 86_400_000


def document(name, review="unsure", timestamp=0, text="oil", **more):
    return ReviewDocument(str(name), review, timestamp, text, [], **more)


def queue_of(*records, capacity=100):
    queue = ReviewQueue(DAY, capacity)
    for record in records:
        queue.apply(0, record)
    return queue


def free(queue, reviewer, now=0, reason="unsure"):
    return [item.document.id for item in queue.free(reason, reviewer, now)]


def test_the_first_note_holds_a_document_until_it_lapses():
    queue = queue_of(document(1), Note("1", "held", "ann"), Note("1", "held", "bob"), Note("1", "released", "bob"))
    assert (len(queue.held("ann", 1)), queue.held("bob", 1), free(queue, "bob", 1)) == (1, [], [])
    assert free(queue, "bob", HOLD_MS) == ["1"]
    queue.apply(HOLD_MS, Note("1", "held", "bob"))
    assert (queue.held("ann", HOLD_MS), len(queue.held("bob", HOLD_MS))) == ([], 1)


def test_a_skipped_document_is_left_for_others():
    queue = queue_of(document(1), Note("1", "held", "ann"), Note("1", "skipped", "ann"))
    assert (free(queue, "ann"), free(queue, "bob")) == ([], ["1"])


def test_a_repeat_does_not_bring_back_what_was_answered_or_erased():
    notes = Note("1", "answered"), Note("2", "erased"), Note("2", "answered")
    queue = queue_of(document(1), document(2), document(3), *notes, document(1), document(2), document(3, "audit"))
    assert (len(queue), queue.why_closed("1"), queue.why_closed("2")) == (1, "answered", "erased")


def test_a_later_text_takes_the_place_of_the_one_that_waits_or_was_answered():
    first, second, third = (document(1, timestamp=at, text=str(at), source={"offset": at}) for at in (0, 10, 30))
    queue = queue_of(first, Note("1", "held", "ann"), second, first, Note("1", "answered", "", first.source))
    assert [item.document for item in queue.held("ann", 1)] == [second]
    queue.apply(20, Note("1", "answered", "", second.source))
    queue.apply(25, second)
    assert not queue
    queue.apply(30, third)
    assert (queue.get("1").document, queue.why_closed("1")) == (third, None)


def test_a_document_is_offered_only_while_its_answer_can_be_joined():
    queue = queue_of(document(1), document(2, timestamp=DAY))
    assert free(queue, "ann", DAY - 1000) == ["2"]
    queue.expire(DAY)
    assert (len(queue), queue.why_closed("1")) == (1, "expired")


def test_a_flood_of_picks_pushes_out_neither_the_audit_nor_what_is_held():
    flood = map(document, range(1000))
    queue = queue_of(document("a", "audit"), document("h"), Note("h", "held", "ann"), *flood, capacity=3)
    assert (free(queue, "bob"), free(queue, "bob", reason="audit"), len(queue)) == (["999", "998"], ["a"], 4)


def test_long_texts_are_bounded_too(monkeypatch):
    monkeypatch.setattr(queue_module, "CAPACITY_CHARACTERS", 1000)
    rng = random.Random(0)
    queue = queue_of(*(document(number, text="x" * rng.randrange(400)) for number in range(200)))
    assert 600 < sum(item.size for item in queue.free("unsure", "ann", 0)) <= 1000


def test_records_fit_a_broker_and_strangers_are_passed_over():
    huge = document("\0" * 4096, text="\0" * 10**6, features={f"feature {number}": 0.1 for number in range(10**5)})
    documents = document_records("review", [document(1, features=[0.5]), huge])
    notes = note_records("review", [Note("1", "held", "ann"), Note("1", "answered")])
    assert max(map(len, documents.values)) < MAX_BYTES
    assert notes.keys[0] != documents.keys[0] == notes.keys[1]  # compaction must not take a hold for a deletion
    values = [*documents.values, *notes.values, b"\xff", b"{}", None]
    headers = [None, None, *notes.headers, None, None, None]
    records = Records(Partition("review", 0), list(range(7)), [5] * 7, [None] * 7, values, headers)
    small, cut, *rest = (record for _, record in read_records(records))
    assert (small, cut.truncated) == (document(1, features=[0.5]), True)
    assert rest == [Note("1", "held", "ann"), Note("1", "answered")]
