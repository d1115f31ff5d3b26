from pathlib import Path


def test_a_saved_model_goes_on_as_a_warm_start_does(streamml, news):
    lines = news.read_text().splitlines(keepends=True)
    Path("first.jsonl").write_text("".join(lines[:20]))
    Path("rest.jsonl").write_text("".join(lines[20:]))
    streamml("train", "first.jsonl", "--out", "first.model")
    saved, flags = Path("first.model").read_bytes(), ["--json", "--feedback", "corrections", "--delay", 5]
    warm = streamml("evaluate", news, "--warm", 20, *flags).json()
    started = streamml("evaluate", "rest.jsonl", "--model", "first.model", *flags).json()
    for key in ("documents", "learned", "micro_f1", "calibration_error", "tags_per_document"):
        assert started[key] == warm[key]
    assert Path("first.model").read_bytes() == saved
    assert "Started from first.model" in streamml("evaluate", news, "--model", "first.model").out
    assert "seed is 0, not 3" in streamml("evaluate", news, "--model", "first.model", "--seed", 3).refusal()


def test_a_saved_model_takes_a_label_map_and_the_settings_that_it_has(streamml, news):
    streamml("train", news, "--out", "news.model", "--seed", 3, "--objective", "hamming")
    flags = ["evaluate", news, "--model", "news.model", "--feedback-rate", 0, "--json"]
    plain, renamed = streamml(*flags).json(), streamml(*flags, "--seed", 3, "--label-map", "crude=oil").json()
    assert {row["label"] for row in renamed["per_label"]} == {"grain", "oil", "trade"}
    assert renamed["micro_f1"] == plain["micro_f1"] > 0.9


def test_a_protocol_that_scores_nothing_is_refused(streamml, news):
    assert "no row after --warm 300" in streamml("evaluate", news, "--warm", 300).refusal()
    assert (
        "--feedback cannot go with --test" in streamml("evaluate", news, "--test", news, "--feedback", "removals").err
    )
