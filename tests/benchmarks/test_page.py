from benchmarks import page
from benchmarks.__main__ import PARTS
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


def test_every_part_has_a_place_on_the_page_and_replaces_only_its_own():
    text = page.PAGE.read_text(encoding="utf-8")
    for content in ("earlier figures", "later figures"):
        for name in PARTS:
            text = page.with_block(text, name, content)
    assert (text.count("earlier figures"), text.count("later figures")) == (0, len(PARTS))
    assert text.count("\n#") == page.PAGE.read_text(encoding="utf-8").count("\n#")
