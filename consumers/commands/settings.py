"""The settings of `broker`, `produce`, `tail`, `demo` and `sample`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from consumers.formats.settings import RegistrySettings
from consumers.kafka.settings import ClientSettings, KafkaSettings
from consumers.settings import HttpSettings, Topic, TopicSettings
from streamml.cli.commands.settings import InputSettings
from streamml.settings.groups import FileSettings, LogSettings, ModelSettings, Positional, Settings

STORIES = 6000
GENERATED_RATE = 600

Port = Annotated[int, Field(ge=0, le=65535)]
Rate = Annotated[float, Field(gt=0)]


class BrokerSettings(LogSettings):
    port: Port = Field(9092, description="The broker's port on 127.0.0.1; 0 picks a free one.")
    partitions: int = Field(16, ge=1, le=1024, description="How many partitions a topic gets. Each holds 5 MB.")
    documents_topic: Topic = Field("documents", description="Its records are kept until a group has committed them.")


class ProduceSettings(InputSettings, TopicSettings, KafkaSettings, FileSettings, LogSettings):
    topic: Topic | None = Field(
        None,
        description="Where to send the rows. Unset, the documents topic. For the feedback topic they are JSON Lines.",
    )
    labels: bool = Field(True, description="Send the rows' labels too, so that the service learns from them.")
    raw: bool = Field(False, description="Send each line as it is, unchecked.")
    rate: Rate | None = Field(None, description="Rows a second. Unset, as fast as they are taken.")


class TailSettings(TopicSettings, KafkaSettings, RegistrySettings, LogSettings):
    topic: Topic | None = Field(None, description="What to read. Unset, the predictions topic.")
    from_start: bool = Field(True, description="Begin with the oldest records, not with the next to arrive.")
    follow: bool = Field(True, description="Wait for more records at the end.")
    count: int | None = Field(None, ge=1, description="Stop after this many records.")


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
