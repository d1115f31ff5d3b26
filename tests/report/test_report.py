"""The reports, in a real browser."""

import json
import re
import shlex
from pathlib import Path

import pytest

ODD_LABELS = ["</script><script>document.title='taken'</script>", "<b>bold</b> & $name", "<!--<script>", "小麦 \u202e"]
OUT_OF_VIEW = """() => [...document.querySelectorAll("main :is(td, th, svg, dd, pre, li)")]
    .filter((node) => node.checkVisibility() && node.textContent)
    .filter((node) => node.getBoundingClientRect().right > innerWidth || node.scrollWidth > node.clientWidth + 1)
    .map((node) => node.textContent)"""


def add_rows(path, *labels):
    rows = (json.dumps({"text": "<i>wheat corn barley", "labels": list(each)}) for each in labels)
    path.write_text(path.read_text() + "\n".join(rows) + "\n")


@pytest.fixture
def report(streamml):
    def open_report(page, *arguments):
        results = streamml(*arguments, "--json", "--report", "report.html").json()
        page.goto(Path("report.html").resolve().as_uri())
        return results

    return open_report


def test_the_report_is_whole_in_itself_and_shows_users_text_as_text(report, news, page, tmp_path):
    data = news.rename(tmp_path / "<i>news.jsonl")
    add_rows(data, ODD_LABELS, *[ODD_LABELS[1:2], ["grain"]] * 5)
    trouble, requests = [], []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    results = report(page, "evaluate", data, "--label-map", "<u>old=new")

    names = page.locator("#labels td.text")
    assert names.all_text_contents() == [row["label"] for row in results["per_label"]]
    assert set(ODD_LABELS) < set(names.all_text_contents())
    assert page.title() == "<i>news.jsonl: streamml evaluation"
    assert "<u>old=new" in page.inner_text("dl")
    assert "<i>wheat corn barley" in page.inner_text("#suspects")
    assert ODD_LABELS[1] in page.inner_text(".pairs")
    now, overall = page.locator(".tile strong").all_inner_texts()[:2]
    assert (now, overall) == (f"{results['recent']['micro_f1']:.4f}", f"{results['micro_f1']:.4f}")
    assert results["recent"]["documents"] == results["documents"] // 4
    assert page.locator("#f1 polyline").count() == 3
    radii = [float(dot.get_attribute("r")) for dot in page.locator("#calibration .dot").all()]
    by_count = sorted(zip((each["count"] for each in results["calibration"]), radii, strict=True))
    assert [radius for _, radius in by_count] == sorted(radii) and max(radii) > 3 * min(radii)
    assert (trouble, requests) == ([], [page.url])
    assert tmp_path.name not in Path("report.html").read_text()


def test_the_command_on_the_page_repeats_the_run(streamml, report, news, page, monkeypatch):
    Path("run.toml").write_text("empty_labels = 'unknown'\nlabel_map = {trade = '', grain = 'salt, table'}")
    monkeypatch.setenv("STREAMML_WINDOW", "70")
    first = report(page, "evaluate", news, "--config", "run.toml", "--ranker", "mmp,arow", "--allowed-labels=-x,crude")
    monkeypatch.delenv("STREAMML_WINDOW")
    again = streamml(*shlex.split(page.inner_text("#command"))[1:], "--json").json()
    assert again["settings"] == first["settings"] | {"file": news.name}
    assert again["rolling"] == first["rolling"]
    assert "trade= (retired)" in page.inner_text("dl")


def test_labels_can_be_found_filtered_and_paged(report, news, page):
    add_rows(news, ["Café"], ["STRASSE"], ["קפה!"], *([f"rare{n}"] for n in range(300)))
    report(page, "evaluate", news)
    names, search = page.locator("#labels td.text"), page.get_by_placeholder("Find a label")
    for typed, found in (("GRA", "grain"), ("cafe\u0301", "Café"), ("straße", "STRASSE"), ("קפה", "קפה!")):
        search.fill(typed)
        assert names.all_text_contents() == [found]
    assert names.locator("bdi").evaluate("(node) => getComputedStyle(node).direction") == "rtl"
    search.fill("")
    for shown in (200, 306):
        page.get_by_role("button", name="Show more").click()
        assert names.count() == shown
    page.get_by_role("button", name="F1").click()
    page.get_by_label("Support at least").fill("10")
    assert sorted(names.all_text_contents()) == ["crude", "grain", "trade"]
    search.fill("")
    page.get_by_label("Support at least").fill("")
    assert len(re.findall(rb"/Type /Page\b", page.pdf())) <= 8


def test_chart_values_come_by_keyboard_and_touch_and_all_fits_a_phone(report, news, phone):
    add_rows(news, ["long" * 40], ["long" * 40])
    results = report(phone, "evaluate", news)
    tooltip = phone.locator("#f1 .tooltip")
    phone.keyboard.press("Tab")
    assert f"model, so far: {results['micro_f1']:.3f}" in tooltip.inner_text()
    phone.keyboard.press("Home")
    phone.keyboard.press("ArrowRight")
    assert tooltip.inner_text().startswith(f"after {results['history']['documents'][1]} documents")
    phone.tap("#support svg")
    assert "support" in phone.inner_text("#support .tooltip") and tooltip.is_hidden()
    assert phone.evaluate(OUT_OF_VIEW) == []
    phone.emulate_media(media="print")
    phone.set_viewport_size({"width": 700, "height": 1000})
    assert phone.evaluate(OUT_OF_VIEW) == []


def test_without_scripts_the_figures_are_there_with_their_warning(report, news, browser):
    rows = sorted(map(json.loads, news.read_text().splitlines()), key=lambda row: sorted(row.get("labels", [])))
    news.write_text("\n".join(map(json.dumps, rows)))
    with browser.new_page(java_script_enabled=False) as page:
        results = report(page, "evaluate", news)
        assert f"{results['per_label'][0]['f1']:.3f}" in page.inner_text("#labels")
        assert "looks sorted by label" in page.inner_text(".warning")


def test_a_test_file_has_no_learning_curve(report, news, page):
    report(page, "evaluate", news, "--test", news)
    assert page.locator("svg").count() == 2 and "along the stream" not in page.inner_text("main")


def test_the_comparison(report, news, phone):
    Path("<b>a.toml").write_text("")
    Path("b.toml").write_text("delay = 150")
    first, second = report(phone, "compare", news, "<b>a.toml", "b.toml")
    verdicts = phone.inner_text(".verdicts")
    assert "<b>a.toml" in verdicts and "worse" in verdicts
    assert f"{second['micro_f1'] - first['micro_f1']:+.4f}" in verdicts
    assert phone.locator("#f1 polyline").count() == phone.locator("#lead polyline").count() == 2
    assert phone.locator("tr", has_text="delay").locator("td").all_inner_texts() == ["delay", "0", "150"]
    assert phone.evaluate(OUT_OF_VIEW) == []
