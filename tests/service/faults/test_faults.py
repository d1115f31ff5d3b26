"""The guarantees, with real processes over real sockets. `Rig.finish` audits the topics and every worker's model."""

import shutil
import signal
import sys
import time
from contextlib import ExitStack, closing

import pytest
from kafka import errors

from tests.service.brokers import only_embedded
from tests.service.faults.rig import Rig
from tests.service.worker.interrupted import STEPS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watches and limits processes through Linux's calls")
slow = pytest.mark.slow


def quick_on(quick):
    """Run on both clients, but leave one of them to the slow tests."""
    clients = [pytest.param(name, marks=() if name == quick else slow) for name in ("kafka-python", "librdkafka")]
    return pytest.mark.parametrize("client", clients)


@pytest.fixture
def make_rig(broker, client, tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(closing(Rig(broker, client, tmp_path, **options)))


@pytest.fixture
def rig(make_rig):
    return make_rig()


@quick_on("kafka-python")
@pytest.mark.kafka
def test_one_worker_equals_evaluate_and_train_though_killed(make_rig):
    rig = make_rig(partitions=1, feedback=False)
    worker = rig.worker().start(interrupt=("join-saved", 4, "KILL"))
    rig.await_log(worker, "Took over")
    rig.traffic.start()
    assert worker.wait() == -signal.SIGKILL
    worker.start()
    audit = rig.finish()
    assert audit.repeats
    rig.check_reproducible(audit)


@slow
@pytest.mark.parametrize("step", STEPS)
def test_killed_at_each_step(rig, step):
    rig.traffic.burst(300)
    rig.traffic.start()
    worker = rig.worker().start(interrupt=(step, 1 if step == "claim-sent" else 2, "KILL"))
    assert worker.wait() == -signal.SIGKILL
    worker.start()
    rig.await_log(worker, "Took over")
    rig.finish()


@quick_on("librdkafka")
def test_frozen_with_an_entry_unsent_while_another_takes_over(rig):
    rig.traffic.start()
    frozen = rig.worker().start(interrupt=("join-saved", 5, "STOP"))
    rig.until(lambda: frozen.frozen, "the freeze")
    rig.worker().start()
    rig.await_work()
    frozen.thaw()
    rig.await_log(frozen, "reloading the model")
    rig.finish()


@slow
def test_frozen_past_the_session_timeout(rig):
    first, _ = rig.start_work(2)
    first.freeze()
    time.sleep(rig.session_seconds)
    rig.await_work()
    claims = first.log.count("Took over")
    first.thaw()
    rig.await_log(first, "Took over", claims + 1)
    rig.finish()


@slow
def test_one_to_three_to_one_workers(rig):
    [first] = rig.start_work()
    others = [rig.worker().start(), rig.worker().start()]
    for worker in others:
        rig.await_log(worker, "Took over")
    rig.await_work()
    first.terminate()
    others[0].kill()
    rig.await_work()
    first.start()  # so that its model is audited too
    rig.await_log(first, "Took over")
    rig.finish()


@slow
@pytest.mark.timeout(400)
def test_broker_down_for_over_a_minute(broker, rig):
    [worker] = rig.start_work()
    rig.traffic.stop()
    worker.freeze()
    rig.traffic.burst(8000)
    worker.thaw()
    time.sleep(0.1)  # it has begun on the backlog
    broker.faults.go_down()
    time.sleep(15)
    before = worker.resources()
    time.sleep(60)  # past the producer's delivery timeout
    after = worker.resources()
    broker.faults.come_up()
    rig.finish()
    assert all(late < early + 10 for early, late in zip(before, after, strict=True)), (before, after)


@quick_on("kafka-python")
@only_embedded
def test_failed_writes_and_commits(broker, rig):
    rig.start_work()
    for request, code in [
        ("produce", errors.NotEnoughReplicasError.errno),
        ("produce", None),
        ("commit", errors.OffsetMetadataTooLargeError.errno),
        ("commit", None),
    ]:
        broker.faults.fail(request, code, 6 if request == "produce" else 2)
        time.sleep(0.5)
    rig.finish()


@slow
@only_embedded
def test_a_refused_write_stops_the_worker(broker, rig):
    [worker] = rig.start_work()
    rig.traffic.stop()
    rig.await_work()
    worker.freeze()
    rig.traffic.burst(300)
    broker.faults.fail("produce", errors.TopicAuthorizationFailedError.errno)
    worker.thaw()
    assert "cannot write to" in worker.halted()
    worker.start()
    rig.finish()


@slow
def test_deleted_state_folder(rig):
    [worker] = rig.start_work()
    worker.kill()
    shutil.rmtree(worker.folder)
    rig.await_log(worker.start(), "Took over")
    rig.finish()


@slow
def test_damaged_newest_checkpoint(rig):
    [worker] = rig.start_work()
    rig.until((worker.folder / "previous.model").exists, "a second checkpoint")
    worker.kill()
    worker.damage_checkpoint()
    rig.await_log(worker.start(), "Passing over a checkpoint")
    rig.finish()


@slow
def test_full_disk(rig):
    [worker] = rig.start_work()
    worker.fill_disk()
    assert str(worker.folder) in worker.halted()
    rig.await_log(worker.start(), "Took over")
    rig.finish()


@slow
def test_deleted_input_stops_the_worker(broker, make_rig):
    rig = make_rig(feedback=False)
    [worker] = rig.start_work()
    rig.traffic.stop()
    rig.await_work()
    worker.terminate()
    learned = worker.model().learned
    rig.traffic.burst(300)
    for partition, (_, end) in rig.cluster.bounds(rig.partitions()).items():
        broker.delete_records(*partition, end)
    assert "--skip-deleted" in worker.start().halted()
    assert worker.model().learned == learned
    rig.await_log(worker.start("--skip-deleted"), "Going on")
    rig.traffic.burst(300)
    rig.await_work()
    worker.terminate()
    assert learned < worker.model().learned < learned + 300


@slow
def test_deleted_journal_stops_a_new_worker(broker, rig):
    [worker] = rig.start_work()
    worker.terminate()
    for partition, (_, end) in rig.cluster.bounds(rig.partitions("journal_topic")[1:]).items():
        broker.delete_records(*partition, end)
    newcomer = rig.worker().start()
    assert "journal" in newcomer.halted()
    assert "Took over" not in newcomer.log


@slow
@pytest.mark.kafka
def test_added_partitions(rig):
    workers = rig.start_work(2)
    rig.add_partition()
    rig.until(lambda: any("[3] at offset" in worker.log for worker in workers), "an owner of the new partition")
    assert any(partition == 3 for partition, _ in rig.finish().documents)


@slow
def test_idle_past_the_session_timeout(rig):
    [worker] = rig.start_work()
    rig.traffic.stop()
    rig.await_work()
    claims = worker.log.count("Took over")
    time.sleep(4 * rig.session_seconds)
    rig.traffic.burst(300)
    assert rig.finish().repeats == 0
    assert worker.log.count("Took over") == claims


@slow
def test_workers_follow_a_rebuild_and_answer_meanwhile(rig):
    workers = rig.start_work(2)
    with rig.rebuilding():
        rig.await_work()
    rig.await_log(rig.worker().start(), "Took over")
    audit = rig.finish()
    assert [worker.runs for worker in workers] == [1, 1]
    assert len({prediction["model"] for prediction in audit.predictions()}) == 2
