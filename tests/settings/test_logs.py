import json
import logging

from streamml.settings.groups import LogSettings
from streamml.settings.logs import configure_logging


def test_a_message_stays_one_harmless_line(capsys):
    configure_logging(LogSettings())
    logging.getLogger("consumers.core").info("label %s", "小麦\n\x1b[2J", extra={"partition": 3})
    assert capsys.readouterr().err.endswith("INFO    label 小麦\\n\\x1b[2J partition=3\n")


def test_json_lines_hold_extra_fields_and_exceptions(capsys):
    configure_logging(LogSettings(log_format="json"))
    logging.getLogger("streamml").error("a\nb", exc_info=KeyError("k"), extra={"partition": 3})
    [line] = capsys.readouterr().err.splitlines()
    entry = json.loads(line)
    assert (entry["level"], entry["message"], entry["partition"]) == ("error", "a\nb", 3)
    assert "KeyError" in entry["exception"]


def test_libraries_stay_at_warnings_even_when_debugging(capsys):
    configure_logging(LogSettings(log_level="DEBUG"))
    logging.getLogger("streamml.model").debug("ours")
    logging.getLogger("library").info("a record's bytes")
    logging.getLogger("library").warning("trouble")
    assert [line.split(maxsplit=3)[3] for line in capsys.readouterr().err.splitlines()] == ["ours", "library: trouble"]
