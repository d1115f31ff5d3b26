"""The review page, in a real browser, on a real worker."""

from playwright.sync_api import expect

from consumers.review import client
from tests.service.review.conftest import waiting
from tests.service.web.conftest import news
from tests.service.web.test_dashboard import MARKUP


def shown(page):
    expect(page.locator("#work")).to_be_visible()
    return page.locator("#id").text_content()


def ticked(page):
    return page.locator(".choice:has(:checked) > bdi")


def add(page, typed):
    page.keyboard.type(typed)
    page.keyboard.press("Enter")


def test_a_session_by_keyboard_from_an_empty_model(page, reviewing):
    press = page.keyboard.press
    with reviewing.worker() as status:
        page.goto(status.address + "/review")
        expect(page.locator("#empty")).to_be_visible()
        reviewing.send(status, news(8))
        first = shown(page)
        add(page, "Crème brûlée")
        add(page, "/3d")
        add(page, "slip")
        press("Control+z")
        expect(page.locator(".choice > bdi")).to_have_text(["Crème brûlée", "3d"])
        press("Enter")
        expect(page.locator("#saving")).to_have_text("1 saved")
        assert reviewing.feedback() == [{"id": first, "labels": ["Crème brûlée", "3d"]}]

        press("ArrowLeft")  # after Kafka has it, an undo leads to a correction
        expect(page.locator("#origin")).to_contain_text("earlier answer stands")
        press("2")
        press("Enter")
        expect(page.locator("#answers .saved")).to_have_count(2)
        assert reviewing.feedback()[1] == {"id": first, "labels": ["Crème brûlée"]}

        second = shown(page)
        page.evaluate("byId('save').click(), byId('undo').click()")  # a slip, undone before it is sent
        assert shown(page) == second
        press("ArrowRight")
        third = shown(page)
        page.keyboard.type("creme")
        expect(page.locator("#matches [aria-selected=true] bdi")).to_have_text("Crème brûlée")
        press("Escape")
        press("Enter")
        page.goto("about:blank")  # while the answer still waits for an undo
        status.until(lambda: waiting(status) == 6)
        assert sorted(each["id"] for each in reviewing.feedback()) == sorted([first, first, third])


def test_suggestions_by_touch_and_an_answer_through_an_outage(phone, reviewing, monkeypatch):
    monkeypatch.setattr(client, "WRITE_SECONDS", 1)
    with reviewing.worker(http_token="sesame") as status:
        reviewing.service.send("documents", [*news(200), {"id": "odd", "text": "odd", "labels": [MARKUP, "x" * 300]}])
        reviewing.service.send("documents", [{"id": MARKUP, "text": "oil barrel pipeline " * 9 + "<b>" + "y" * 300}])
        status.until(lambda: status.counters.predictions == 202)
        phone.goto(status.address + "/review")
        phone.get_by_label("This worker needs its token").fill("sesame")
        phone.get_by_role("button", name="Open").tap()
        assert shown(phone) == MARKUP
        expect(ticked(phone).first).to_have_text("crude")
        expect(phone.locator(".choice .because").first).to_contain_text("barrel")
        expect(phone.locator("mark").first).to_contain_text("oil")
        while ticked(phone).count():
            ticked(phone).first.tap()
        phone.get_by_label("Find or add a label").fill("onerror")
        phone.get_by_role("option").first.tap()
        assert (phone.locator("main img, main b").count(), phone.evaluate("document.documentElement.scrollWidth")) == (
            0,
            390,
        )

        reviewing.service.broker.faults.go_down()
        phone.get_by_role("button", name="Save 1 label").tap()
        expect(phone.locator("#answers li")).to_contain_text("Not saved")
        expect(phone.locator("#saving")).to_have_text("0 saved, 1 not saved yet: trying again")
        reviewing.service.broker.faults.come_up()
        expect(phone.locator("#saving")).to_have_text("1 saved")
        assert reviewing.feedback()[-1] == {"id": MARKUP, "labels": [MARKUP]}


def test_ticks_obey_the_taxonomy_and_descriptions_are_searched(page, reviewing, tmp_path):
    (taxonomy := tmp_path / "labels.csv").write_text(
        "name,description,parent,one_of\ncommodities,,,\ngrain,wheat and barley,commodities,\ngood,,,mood\nbad,,,mood\n"
    )
    with reviewing.worker(taxonomy=taxonomy) as status:
        reviewing.send(status, [{"id": 1, "text": "good grain harvest"}])
        page.goto(status.address + "/review")
        shown(page)
        assert set(ticked(page).all_text_contents()) == {"good", "grain", "commodities"}
        add(page, "bad")
        add(page, "commod")
        assert ticked(page).all_text_contents() == ["bad"]
        add(page, "barley")
        assert set(ticked(page).all_text_contents()) == {"bad", "grain", "commodities"}


def test_a_document_that_is_edited_after_its_answer_is_shown_again(page, reviewing):
    with reviewing.worker() as status:
        page.goto(status.address + "/review")
        for saved, text in enumerate(["first draft", "second draft"], 1):
            reviewing.service.send("documents", [{"id": 1, "text": text}])
            expect(page.locator("#document")).to_have_text(text)
            page.keyboard.press("Enter")
            expect(page.locator("#saving")).to_have_text(f"{saved} saved")
