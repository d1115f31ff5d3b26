"""Real text through three brokers."""

import gzip
import json
from contextlib import closing

import pytest

from streamml.cli.app import main
from tests.service.brokers import Broker
from tests.service.faults.audit import records_of
from tests.service.faults.rig import Rig, flags

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
STREAMS = ["reuters", "arxiv", "goemotions", "debtags", "duee_zh", "movies", "stackoverflow"]


@pytest.mark.parametrize("stream", STREAMS)
def test_every_document_comes_back_tagged_and_is_learned(three_brokers, client, data_dir, stream, tmp_path):
    file = data_dir / "streams" / f"{stream}.jsonl.gz"
    with gzip.open(file) as lines:
        truths = {row["id"]: set(row["labels"]) for row in map(json.loads, lines)}
    with closing(Broker(three_brokers)) as broker, closing(Rig(broker, client, tmp_path)) as rig:
        sending = {"bootstrap_servers": three_brokers.address, "client": client} | rig.names
        assert main(["produce", str(file), *flags(sending)]) == 0
        worker = rig.worker(bootstrap_servers=three_brokers.address, checkpoint_interval="30s").start()
        rig.await_work()
        worker.terminate()
        answers = [json.loads(value) for _, _, value, _ in records_of(rig.cluster, rig.names["predictions_topic"])]
        assert records_of(rig.cluster, rig.names["dead_letters_topic"]) == []
    tags = {answer["id"]: set(answer["labels"]) for answer in answers}
    assert tags.keys() == truths.keys()
    assert worker.model().learned == len(truths)
    right = sum(len(tags[name] & truth) for name, truth in truths.items())
    micro_f1 = 2 * right / sum(map(len, [*tags.values(), *truths.values()]))
    print(f"{stream} with {client}: {len(tags):,} documents, micro-F1 {micro_f1:.3f}")
    assert micro_f1 > 0.45
