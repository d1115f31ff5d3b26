"""The tutorial's service, with a reviewer at the browser who answers with the generated stream's own labels."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.service.review.test_page import shown, ticked
from tests.test_docs import KAFKA_PORT, PORT, ROOT, end_group, examples, spare_ports
from tests.waiting import eventually

TUTORIAL = ROOT / "docs" / "guide" / "tutorial.md"
ANSWERS = 400
WAIT_FOR_REVIEWER = "touch served; until [ -e reviewed ]; do sleep 0.2; done"


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def review(page, address, truths):
    page.goto(f"{address}/review")
    for _ in range(ANSWERS):
        truth = set(truths[shown(page)])
        for label in sorted(truth.symmetric_difference(ticked(page).all_text_contents())):
            page.keyboard.type(label)
            page.keyboard.press("Enter")
        page.keyboard.press("Enter")
    expect(page.locator("#saving")).to_have_text(f"{ANSWERS} saved", timeout=120_000)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_reviewing_makes_a_good_model_and_a_rename_answers_every_document(page, tmp_path, monkeypatch):
    ports = spare_ports(TUTORIAL)
    monkeypatch.setenv("STREAMML_BOOTSTRAP_SERVERS", f"127.0.0.1:{ports[KAFKA_PORT]}")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    script = PORT.sub(lambda port: ports[port[0]], "\n".join(code for _, code in examples(TUTORIAL)))
    for old, new in {
        "--delay 1000": "--delay 1000 --json > before.json",
        "sleep 3": f"{WAIT_FOR_REVIEWER}; sleep 6",
        "--feedback-rate 0": "--feedback-rate 0 --json > after.json",
        "--rate 60": "--rate 30",  # so that the traffic outlasts the rebuild on a busy machine too
    }.items():
        assert script.count(old) == 1
        script = script.replace(old, new)

    with ExitStack() as cleanup:
        shell = subprocess.Popen(["bash", "-euxc", script], stdin=subprocess.DEVNULL, start_new_session=True)
        cleanup.callback(end_group, shell.pid)
        eventually(lambda: Path("served").exists() or shell.poll() is not None, 400, every=0.2)
        truths = {row["id"]: row["labels"] for row in lines("stream.jsonl")}
        review(page, f"http://127.0.0.1:{ports['18080']}", truths)
        Path("reviewed").touch()
        assert shell.wait(400) == 0

    before, after = (json.loads(Path(f"{name}.json").read_text())["micro_f1"] for name in ("before", "after"))
    print(f"micro-F1 went from {before:.3f} to {after:.3f}")
    assert after > max(before + 0.1, 0.7)
    predictions = {each["id"]: each for each in lines("predictions.jsonl")}
    assert predictions.keys() == truths.keys()
    old, new = (predictions[list(truths)[place]]["model"] for place in (3000, -1))  # the traffic's first and last
    served = {old: set(), new: set()}
    for each in predictions.values():
        served[each["model"]].update(each["labels"])
    assert "jobs" in served[old] - served[new] and "employment" in served[new] - served[old]
