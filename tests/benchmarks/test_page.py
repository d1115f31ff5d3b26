from benchmarks import page
from benchmarks.__main__ import PARTS, SECTIONS
from benchmarks.tables import RATIO, Table, speed_up


def test_the_summary_lists_each_miss_and_each_win_of_a_peer():
    table = Table("Speed", ("stream", *RATIO))
    for name, ratio, target in (("ahead", 3, 2), ("short", 1.5, 2), ("behind", 0.8, 0.5)):
        table.add(name, *speed_up(ratio, target))
    wins, misses = page.setbacks(str(table)).split("These rows miss")
    assert [line for line in wins.splitlines() if line.startswith("-")] == [
        "- Speed. **behind**: ratio 0.80x; target 0.5x."
    ]
    assert [line for line in misses.splitlines() if line.startswith("-")] == [
        "- Speed. **short**: ratio 1.50x; target 2x."
    ]


def test_a_part_replaces_only_its_own_figures_and_brings_its_method(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PAGE", tmp_path / "tables.md")
    monkeypatch.setattr(page, "machine", lambda: "")  # it asks for the version of a peer that tests do not install
    page.PAGE.touch()
    for name, tables in (("batch", "earlier"), ("soak", "kept"), ("batch", "later")):
        page.write(SECTIONS, name, tables)
    assert page.figures_in(text := page.PAGE.read_text()) == {"batch": "later", "soak": "kept"}
    assert PARTS["soak"].__doc__.splitlines()[0] in text
