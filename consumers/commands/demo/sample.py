"""`streamml sample`: the generated stream as JSON Lines."""

import sys

import orjson

from consumers.commands.demo.news import generate
from consumers.commands.settings import SampleSettings


def run(settings: SampleSettings) -> None:
    for story in generate(settings.count, settings.stream_seed):
        sys.stdout.buffer.write(orjson.dumps(story._asdict(), option=orjson.OPT_APPEND_NEWLINE))
