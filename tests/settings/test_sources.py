import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import Field, SecretStr

from streamml.cli.app import Command, all_commands, read_settings
from streamml.errors import UserError
from streamml.recipe import Recipe
from streamml.settings.groups import Settings
from streamml.settings.sources import options_of


def evaluate(*flags):
    return read_settings(all_commands()["evaluate"], ["news.jsonl", *flags])


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "streamml.toml").write_text(text, "utf-8")
        return "--config", str(tmp_path / "streamml.toml")

    return write


def test_a_flag_beats_a_variable_which_beats_the_file(config, monkeypatch):
    monkeypatch.setenv("STREAMML_SEED", "2")
    monkeypatch.setenv("STREAMML_DELAY", "2")
    monkeypatch.setenv("STREAMML_JSON", "true")
    settings = evaluate(*config("seed = 1\ndelay = 1\nmemory-mb = 100"), "--seed", "3", "--no-json")
    assert (settings.seed, settings.delay, settings.memory_mb, settings.passes) == (3, 2, 100, 1)
    assert (settings.as_json, evaluate().as_json, settings.file) == (False, True, Path("news.jsonl"))


def test_one_file_serves_several_commands(config, monkeypatch):
    path = config("\ufeffseed = 1\nexplain = true\n[train]\nseed = 2\nout = 'm'\n[evaluate]\ndelay = 5")[1]
    monkeypatch.setenv("STREAMML_CONFIG", path)
    assert (evaluate().seed, evaluate().delay) == (1, 5)
    assert read_settings(all_commands()["train"], ["news.jsonl"]).seed == 2


def test_lists_and_tables_mean_the_same_in_every_form(config, monkeypatch):
    def read(*flags):
        settings = evaluate(*flags)
        return settings.text_field, settings.label_map

    expected = ("title", "body"), {"a": "b,c", "old": None}
    assert (
        read("--text-field", "title", "--text-field=body", "--label-map", '{"a": "b,c"}', "--label-map=old=")
        == expected
    )
    assert read("--text-field", "title, body", "--label-map", "a=b,c,old=") == expected
    assert read(*config('text_field = ["title", "body"]\n[label_map]\na = "b,c"\nold = ""')) == expected
    monkeypatch.setenv("STREAMML_TEXT_FIELD", '["title", "body"]')
    monkeypatch.setenv("STREAMML_LABEL_MAP", '{"a": "b,c", "old": null}')
    assert read() == expected


def test_the_preset_and_what_overrides_it(config):
    assert evaluate().recipe() == Recipe.named()
    assert evaluate("--preset", "papers").recipe() == Recipe.named("mmp,rdt", "lorm")
    assert evaluate("--preset", "papers", "--decision", "tcrs").recipe() == Recipe.named("mmp,rdt", "tcrs")
    assert evaluate(*config('ranker = ["mmp", "rdt"]')).recipe() == Recipe.named("mmp,rdt")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("memroy_mb = 5", "unknown key memroy_mb in .*streamml.toml; did you mean memory_mb"),
        ("[train]\nsed = 5", r"unknown key sed in \[train\] of .*did you mean seed"),
        ("[train]\ndelay = 5", r"unknown key delay in \[train\]"),
        ("[evalute]\nseed = 5", "unknown key evalute in .*did you mean evaluate"),
        ("seed = -1", "seed in .*streamml.toml: should be greater than or equal to 0"),
        ("seed = ", "is not TOML"),
    ],
)
def test_a_wrong_file_is_named(config, text, reason):
    with pytest.raises(UserError, match=reason):
        evaluate(*config(text))


def test_a_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("STREAMML_SEEED", "1")
    with pytest.raises(UserError, match="unknown variable STREAMML_SEEED; did you mean STREAMML_SEED"):
        evaluate()


@pytest.mark.parametrize(
    "variable",
    [
        "STREAMML_DATA=data",
        "STREAMML_TEST_BOOTSTRAP=broker",
        "STREAMML_EXPLAIN=true",
        "STREAMML_SEED=",
        "STREAMML_SERVICE_HOST=192.0.2.1",
        "STREAMML_SERVICE_PORT_HTTP=80",
        "STREAMML_PORT=tcp://192.0.2.1:80",
        "STREAMML_HTTP_PORT_80_TCP_ADDR=192.0.2.1",
    ],
)
def test_variables_that_are_not_mistakes(monkeypatch, variable):
    plain = evaluate()
    monkeypatch.setenv(*variable.split("="))
    assert evaluate() == plain


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("evalute x", "unknown command evalute; did you mean evaluate?"),
        ("evaluate", "required: FILE"),
        ("evaluate x y", "does not expect the argument y"),
        ("train x --model y", "train has no flag --model; it is for evaluate, compare"),
        ("evaluate x --label-field a --category-field a", "--category-field names 'a', which holds the labels"),
        ("evaluate x --dela 3", "has no flag --dela; did you mean --delay?"),
        ("evaluate x --delay soon", "--delay: should be a valid integer"),
        ("evaluate x --delay -1", "--delay: should be greater than or equal to 0"),
        ("evaluate x --window 99999999999", "--window: should be less than or equal to 1000000"),
        ("evaluate x --objective speed", "--objective: should be 'f1' or 'hamming'"),
        ("evaluate x --ranker svm", "unknown ranker 'svm'"),
        ("evaluate x --label-map old", "--label-map: should be KEY=VALUE"),
        ("evaluate x --passes 2", "need --test"),
        ("evaluate x --test y --delay 2", "--delay cannot go with --test"),
        ("evaluate x --config absent.toml", "absent.toml: No such file"),
        ("train x", "--out is required"),
    ],
)
def test_a_mistake_exits_2_with_one_line(streamml, arguments, reason):
    assert reason in streamml(*arguments.split()).refusal()


def test_errors_never_repeat_a_value():
    class Secretive(Settings):
        password: SecretStr = Field(min_length=20)
        properties: dict[str, int] = Field({})

    for flags in ([], ["--properties", "hunter2"], ["--properties", "a=hunter2"], ["--pasword=hunter2"]):
        with pytest.raises(UserError) as refusal:
            read_settings(Command("secretive", "", Secretive, ""), ["--password", "hunter2", *flags])
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("name", all_commands())
def test_help_describes_every_setting(name, capsys):
    command = all_commands()[name]
    with pytest.raises(SystemExit) as leaving:
        read_settings(command, ["--help"])
    text = capsys.readouterr().out
    assert leaving.value.code == 0
    for option in options_of(command.settings):
        assert option.field.description
        assert (option.positional.metavar if option.positional else option.flag) in text


def test_help_imports_nothing_heavy():
    code = "import sys; from streamml.cli.app import main; main(['--help']); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"evaluate", "serve"} <= set(words)
    assert not {"numpy", "numba", "river", "kafka", "confluent_kafka", "aiohttp"} & set(words)
