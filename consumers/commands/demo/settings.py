"""The settings of `demo` and `sample`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from consumers.commands.settings import Port, Rate
from consumers.kafka.settings import ClientSettings
from consumers.settings import HttpSettings
from streamml.settings.groups import FileSettings, LogSettings, ModelSettings, Positional, Settings

STORIES = 6000
GENERATED_RATE = 600


class DemoSettings(ModelSettings, ClientSettings, HttpSettings, FileSettings, LogSettings):
    file: Annotated[Path | None, Positional("FILE")] = Field(
        None, description="The documents to play, in any format; `-` is stdin. Unset, generated news."
    )
    keep_running: bool | None = Field(
        None, description="Keep the broker, the service and its pages up afterwards. Unset, only in a terminal."
    )
    rate: Rate | None = Field(
        None, description=f"Rows a second. Unset, {GENERATED_RATE} for generated news, and full speed for a file."
    )
    port: Port = Field(0, description="The broker's port on 127.0.0.1; 0 picks a free one.")


class SampleSettings(Settings):
    count: int = Field(STORIES, ge=1, description="How many stories to generate.")
    stream_seed: int = Field(0, ge=0, description="The same seed and count give the same stories.")
