import json
from collections import Counter

from consumers.commands.demo.news import NEW_LABEL_AT, SHIFT_AT, generate
from consumers.commands.demo.phrases import NEW_LABEL
from streamml.cli.app import main

COUNT = 4000
STORIES = list(generate(COUNT))


def test_a_seed_gives_one_stream():
    assert list(generate(COUNT)) == STORIES != list(generate(COUNT, seed=1))


def test_a_label_appears_midway():
    first = next(place for place, story in enumerate(STORIES) if NEW_LABEL in story.labels)
    assert 0 <= first - NEW_LABEL_AT * COUNT < 100


def test_topics_and_words_shift():
    shift = int(SHIFT_AT * COUNT)
    before, after = STORIES[shift - 1000 : shift], STORIES[shift:]
    early, late = (Counter(label for story in part for label in story.labels) for part in (before, after))
    assert late["health"] > 2 * early["health"] and late["grain"] < early["grain"]
    assert not any("chatbot" in story.text for story in before)
    assert any("chatbot" in story.text for story in after)


def test_the_sample_is_learnable_but_not_trivial(tmp_path, capsysbinary):
    assert main(["sample", "--count", str(COUNT)]) == 0
    (tmp_path / "news.jsonl").write_bytes(capsysbinary.readouterr().out)
    assert main(["evaluate", str(tmp_path / "news.jsonl"), "--json"]) == 0
    report = json.loads(capsysbinary.readouterr().out)
    assert report["documents"] == COUNT
    assert 0.75 < report["micro_f1"] < 0.97
