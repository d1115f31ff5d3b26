"""The dashboard, in a real browser."""

import time
from contextlib import ExitStack

from playwright.sync_api import expect

from consumers.topics.document_columns import DocumentColumns
from consumers.worker.status import Unsent
from streamml.data.batch import Partial
from tests.apache.cluster import free_port
from tests.service.web.conftest import Site, news

MARKUP = "</script><img src=x onerror=\"document.title='taken'\"><b>$style</b>"
UNKNOWN = "\u2013"
ODD_LABELS = [MARKUP, "__proto__", "小麦 \u202e", "x" * 500]


def tile(page, name):
    return page.locator(".tile", has=page.get_by_text(name, exact=True)).locator("strong")


def try_text(page, text):
    page.get_by_label("Try a text").fill(text)
    page.keyboard.press("Enter")


def test_it_follows_a_worker_from_start_to_end(page):
    messages, requests = [], set()
    page.on("console", lambda message: messages.append(message.text))
    page.on("request", lambda request: requests.add(request.url))
    with ExitStack() as stack:
        site = Site(stack)
        page.goto(site.status.address)
        expect(page.locator("#state")).to_have_text("starting")
        site.ready()
        expect(page.locator("#state")).to_have_text("ready")
        try_text(page, "wheat")
        expect(page.locator("#answer")).to_have_text("The model has learned nothing yet.")

        site.take(news(1000)).take(row | {"labels": [f"not {row['id'] % 7}"]} for row in news(600))
        report = site.served_model.report()
        expect(page.locator(".tile strong").first).to_have_text(f"{report['rolling']['micro_f1']:.3f}")
        assert page.locator("#accuracy path.dashed").count() == len(report["drifts"]) > 0
        assert page.locator("#labels td.text").all_text_contents() == [row["label"] for row in report["per_label"]]
        assert page.locator("#predictions .origin bdi").first.text_content() == "599"
        site.status.counters.predictions += 5000
        expect(page.locator(".tile strong").nth(3)).not_to_have_text("0")
        assert not messages
        assert {url.removeprefix(site.status.address) for url in requests} == {"/", "/status", "/predict?explain=true"}
    expect(page.locator("#state")).to_have_text("no answer from the worker")
    expect(page.locator(".tile strong")).to_have_text([UNKNOWN] * 6)
    expect(page.locator("#warnings")).to_contain_text("last answered at")


def test_a_worker_in_trouble_never_looks_well(page, start):
    site = start(bootstrap_servers="kafka.example:9092")  # only shown: this site has no Kafka client
    status, state, warnings = site.status, page.locator("#state"), page.locator("#warnings")
    status.note_outage(OSError("nobody listens"))
    page.goto(status.address)
    expect(warnings).to_contain_text("Waiting for Kafka at kafka.example:9092")
    assert [tile(page, name).text_content() for name in ("Learned", "Throughput", "Lag")] == [UNKNOWN] * 3

    site.take(news(30)).ready().status.unsent = Unsent(12, 11.0)
    expect(state).to_have_text("cannot write")
    expect(tile(page, "Lag")).to_have_text("12")
    expect(page.locator("#predictions .problem")).to_have_text(["not sent yet"] * 12)

    status.unsent, status.heartbeat, status.contact_time = Unsent(), time.monotonic() - 20, time.time() - 20
    expect(state).to_have_text("not moving")
    assert [tile(page, name).text_content() for name in ("Throughput", "Lag")] == [UNKNOWN] * 2
    site.ready()
    expect(state).to_have_text("ready")
    expect(warnings).to_be_hidden()


def test_it_recovers_from_a_token_that_was_entered_during_a_restart(page, start):
    settings = {"http_token": "sesame", "http_port": free_port()}
    with ExitStack() as stack:
        page.goto(Site(stack, **settings).status.address)
        page.get_by_label("This worker needs its token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("no answer from the worker")
    start(**settings).ready()
    expect(page.locator("#state")).to_have_text("ready")


def test_feedback_marks_predictions_and_dead_letters_are_counted_by_reason(page, site):
    site.take([b'{"text": 1}', *(b" " * number + "小麦".encode() * 200 for number in range(1, 101))])
    site.take([{"id": "late", "text": "oil barrel"}])
    site.status.recent.add_feedback(DocumentColumns(["late"], truths=[Partial(["ship"], ["crude"])]))
    page.goto(site.status.address)
    expect(page.locator("#dead-letters strong")).to_have_text(["100 ×", "1 ×"])
    assert page.locator("#dead-letters code").first.text_content().endswith("小麦…")
    latest = page.locator("#predictions li").first
    assert [latest.locator(f".{kind} bdi").text_content() for kind in ("wrong", "missed")] == ["crude", "ship"]


def test_the_box_shows_why_each_tag_was_chosen(page, start):
    site = start(text_field=("story.body",))
    site.take({"story": {"body": row["text"]}, "labels": row["labels"]} for row in news(300)).ready()
    page.goto(site.status.address)
    try_text(page, "the oil barrel")
    expect(page.locator(".chosen > bdi")).to_have_text(["crude"])
    assert {"oil", "barrel"} <= set(page.locator(".chosen .reason bdi").all_text_contents())
    try_text(page, '{"story": {"body": "wheat harvest"}}')
    expect(page.locator(".chosen > bdi")).to_have_text(["grain"])
    try_text(page, '{"story": {"body": 7}}')
    expect(page.locator("#answer")).to_have_text("story.body must be a string")
    with site.served_model.lock:
        try_text(page, '{"Wheat harvest", he said')
        expect(page.locator("#answer")).to_have_text("Tagging…")
    expect(page.locator(".chosen > bdi")).to_have_text(["grain"])
    page.keyboard.type(" again")
    expect(page.locator("#answer")).to_be_empty()
    assert site.served_model.learned == 300


def test_documents_and_labels_are_text_and_fit_a_phone(page, start):
    many = [{"text": f"word{number}", "labels": [f"label {number}"]} for number in range(300)]
    odd = [{"id": MARKUP, "text": MARKUP + "y" * 200, "labels": ODD_LABELS}] * 100
    numeric = {"id": 2**70, "features": [1], "labels": []}
    site = start(group="g").take([*many, *odd, numeric, MARKUP.encode() + b"\xff"]).ready()
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(site.status.address)
    try_text(page, MARKUP)
    expect(page.locator(".chosen")).to_have_count(len(ODD_LABELS))
    assert set(page.locator(".chosen > bdi").all_text_contents()) == set(ODD_LABELS)
    assert set(page.locator("#predictions .right bdi").all_text_contents()) == set(ODD_LABELS)
    assert page.locator("#predictions .origin bdi").all_text_contents()[:2] == [str(2**70), MARKUP]
    assert page.locator("#predictions .excerpt").first.text_content().startswith(MARKUP)
    assert page.locator("#dead-letters code").text_content() == MARKUP + "\\xff"
    assert (page.locator("main img, main b").count(), page.title()) == (0, "streamml")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_placeholder("Find a label").fill("label 299")
    expect(page.locator("#labels td.text")).to_have_text(["label 299"])


def test_it_asks_for_the_token_once(page, start):
    site = start(http_host="0.0.0.0", http_token="sesame").take(news(300)).ready()
    page.goto(site.status.address)
    page.get_by_label("This worker needs its token").fill("小麦")
    page.keyboard.press("Enter")
    expect(page.locator("#token-problem")).to_have_text("That is not the token.")
    page.get_by_label("This worker needs its token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_have_text("ready")
    page.reload()
    try_text(page, "wheat harvest")
    expect(page.locator(".chosen > bdi")).to_have_text(["grain"])
    assert "sesame" not in page.url
    assert not page.context.cookies()


def test_it_says_how_to_open_a_closed_dashboard(page, start):
    page.goto(start(http_host="0.0.0.0").status.address)
    expect(page.locator("#closed")).to_contain_text("set STREAMML_HTTP_TOKEN")


def test_another_site_may_link_to_it_and_nothing_more(page, site, monkeypatch):
    tried = []
    real = site.served_model.predict
    monkeypatch.setattr(site.served_model, "predict", lambda value, **more: tried.append(value) or real(value, **more))
    address = site.status.address
    page.goto(address.replace("127.0.0.1", "localhost") + "/healthz")  # to a browser, another site
    page.evaluate(
        "url => fetch(url, {method: 'POST', mode: 'no-cors', body: '{}'}).catch(() => {})", address + "/predict"
    )
    assert not tried
    page.evaluate("url => { location = url }", address)
    expect(page.locator("#state")).to_have_text("ready")
    try_text(page, "wheat")
    expect(page.locator("#answer")).not_to_be_empty()
    assert tried
