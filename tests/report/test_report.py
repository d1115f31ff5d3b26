"""The report, in a real browser."""

import json
import shutil
from pathlib import Path

import pytest

ODD_LABELS = ["</script><script>document.title='taken'</script>", "<b>bold</b> & $name", "<!--<script>", "小麦 \u202e"]


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser.new_page()


def test_the_report_is_whole_in_itself_and_shows_labels_as_text(streamml, news, page):
    data = news.rename("<i>news.jsonl")
    data.write_text(data.read_text() + json.dumps({"text": "odd", "labels": ODD_LABELS}))
    flags = ["--json", "--report", "report.html", "--window", 50, "--label-map", "<u>old=new"]
    results = streamml("evaluate", data, *flags).json()
    trouble, requests = [], []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    address = Path("report.html").resolve().as_uri()
    page.goto(address)

    names = page.locator("#labels td.text")
    assert names.all_text_contents() == [row["label"] for row in results["per_label"]]
    assert set(ODD_LABELS) < set(names.all_text_contents())
    assert page.title() == "<i>news.jsonl: streamml evaluation"
    assert "<u>old=new" in page.inner_text("dl")
    assert page.locator(".tile strong").first.inner_text() == f"{results['micro_f1']:.4f}"
    assert page.locator("#f1 polyline").count() == 3
    assert page.locator("#calibration .dot").count() == len(results["calibration"])
    assert page.locator("#support .dot").count() == 7

    page.hover("#f1 svg")
    assert "baseline" in page.inner_text("#f1 .tooltip")
    page.get_by_role("button", name="Support").click()
    assert names.last.text_content() == results["per_label"][0]["label"]
    page.get_by_placeholder("Find a label").fill("GRA")
    assert names.all_text_contents() == ["grain"]
    assert (trouble, requests) == ([], [address])
