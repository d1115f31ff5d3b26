"""The settings of the service and of the commands that work on its journal. `--help` imports this module."""

import math
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, SecretStr, model_validator

from consumers.formats.settings import FormatSettings
from consumers.kafka.settings import KafkaSettings
from streamml.settings.groups import FieldSettings, LogSettings, ModelSettings, Name, Settings

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")
_LONGEST = timedelta(days=3650)
_AUDIT_RATE, _UNSURE_RATE = 0.02, 0.05


def _topic_name(name: str) -> str:
    if not _TOPIC_NAME.fullmatch(name):
        raise ValueError("a topic's name holds up to 249 letters, digits, dots, dashes and underscores")
    return name


def _seconds(duration: str) -> float:
    """
    >>> _seconds("90s"), _seconds("1.5h"), _seconds("0")
    (90.0, 5400.0, 0.0)
    """
    try:
        seconds = 0.0 if duration == "0" else float(duration[:-1]) * _SECONDS[duration[-1:].lower()]
    except (KeyError, ValueError):
        raise ValueError("must be a number and a unit, such as 90s, 15m, 12h or 3d") from None
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise ValueError(f"must be from 0 to {_LONGEST.days}d")
    return seconds


def _duration(value: object) -> str:
    _seconds(duration := str(value).strip())
    return duration


def _token(secret: SecretStr) -> SecretStr:
    token = secret.get_secret_value().strip()  # one that comes from a file often ends in a line break
    if not re.fullmatch("[!-~]+", token):
        raise ValueError("must be ASCII letters, digits and punctuation, without spaces")
    return SecretStr(token)


def _in_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


Topic = Annotated[Name, AfterValidator(_topic_name)]
Duration = Annotated[str, BeforeValidator(_duration)]
Token = Annotated[SecretStr, AfterValidator(_token)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]


class TopicSettings(Settings):
    model_config = ConfigDict(title="Topics")

    group: Name = Field("streamml", description="The consumer group. Its workers share the work and one journal.")
    documents_topic: Topic = Field("documents", description="Where documents arrive.")
    feedback_topic: Topic = Field("feedback", description="Where late labels arrive.")
    predictions_topic: Topic = Field("predictions", description="Where predictions go.")
    dead_letters_topic: Topic = Field("dead-letters", description="Where records that cannot be used go.")
    journal_topic: Topic | None = Field(
        None, description="The topic of all that was learned; its rebuilds are followed. Unset, `GROUP-journal`."
    )
    review_topic: Topic | None = Field(
        None, description="Where documents that a person should label go, with their text. It turns `/review` on."
    )

    @property
    def journal(self) -> str:
        return self.journal_topic or f"{self.group}-journal"

    @property
    def topics(self) -> tuple[str, ...]:
        inputs, outputs = (self.documents_topic, self.feedback_topic), (self.predictions_topic, self.dead_letters_topic)
        return *inputs, *outputs, self.journal, *filter(None, [self.review_topic])

    @model_validator(mode="after")
    def _distinct_topics(self) -> Self:
        if not _TOPIC_NAME.fullmatch(self.journal):
            raise ValueError("--group cannot be part of a topic's name: choose another, or name a --journal-topic")
        for topic in self.topics:
            if self.topics.count(topic) > 1:
                raise ValueError(f"the topic {topic} is named for two purposes, and each needs its own")
        return self


class GroupModelSettings(ModelSettings):
    model_config = ConfigDict(title="Model")

    initial_model: Path | None = Field(
        None, description="Start from this file of `streamml train`, with its settings. Every worker needs the same."
    )


class HttpSettings(Settings):
    model_config = ConfigDict(title="HTTP")

    http_port: int | None = Field(
        None,
        ge=0,
        le=65535,
        description="The port of the dashboard, health checks and metrics; 0 is off. Unset, the first free port "
        "from 8080.",
    )
    http_host: Name = Field("127.0.0.1", description="The address to listen on.")
    http_token: Token | None = Field(
        None,
        description="Guards the pages and `/predict`, which beyond loopback are closed without it. Give it as a "
        "variable or in the file: other users can see flags.",
    )
    stuck_after: Duration = Field(
        "60s", description="How long a round of work may take before `/healthz` fails; ten times that at the start."
    )

    @property
    def stuck_seconds(self) -> float:
        """0 is never."""
        return _seconds(self.stuck_after) or math.inf


class WorkerSettings(Settings):
    model_config = ConfigDict(title="Worker")

    state_dir: Path = Field(
        Path("streamml-state"), description="This worker's own folder, for checkpoints and waiting documents."
    )
    join_window: Duration = Field(
        "3d", description="How far apart in time a document and its feedback may be: `90s`, `12h`, `3d`. 0 is off."
    )
    checkpoint_interval: Duration = Field("30s", description="How often to save the model while it is learning.")
    explain: bool = Field(False, description="Add the words or features that counted most for each chosen label.")
    skip_deleted: bool = Field(
        False, description="Go on from the oldest record left when Kafka has deleted input that is still needed."
    )

    @property
    def join_window_ms(self) -> int:
        return round(1000 * _seconds(self.join_window))

    @property
    def checkpoint_seconds(self) -> float:
        return _seconds(self.checkpoint_interval)


class ReviewSettings(Settings):
    model_config = ConfigDict(title="Review")

    audit_rate: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of unlabelled documents, drawn by id, that are marked for review to measure accuracy. "
        f"Unset, {_AUDIT_RATE} with a review topic and otherwise 0.",
    )
    unsure_rate: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of unlabelled documents that the model picks for review as most worth labelling. "
        f"Unset, {_UNSURE_RATE} with a review topic and otherwise 0.",
    )


class ServeSettings(
    WorkerSettings,
    ReviewSettings,
    TopicSettings,
    KafkaSettings,
    GroupModelSettings,
    FieldSettings,
    FormatSettings,
    HttpSettings,
    LogSettings,
):
    @property
    def review_rates(self) -> tuple[float, float]:
        """Of the audit, and of the model's picks."""
        audit, unsure = (_AUDIT_RATE, _UNSURE_RATE) if self.review_topic else (0, 0)
        return (
            audit if self.audit_rate is None else self.audit_rate,
            unsure if self.unsure_rate is None else self.unsure_rate,
        )

    @model_validator(mode="after")
    def _answers_can_be_joined(self) -> Self:
        if self.review_topic and not self.join_window_ms:
            raise ValueError("--review-topic needs a --join-window above 0, because reviewers' answers are feedback")
        return self

    @model_validator(mode="after")
    def _formats_agree(self) -> Self:
        if self.envelope and self.value_format == "text":
            raise ValueError("--envelope cannot go with --value-format text")
        if self.output == "record" and self.output_format == "avro" and (self.envelope or self.value_format == "text"):
            raise ValueError("--output record in Avro needs Avro records, without --envelope or --value-format text")
        return self


class LeaveOutSettings(Settings):
    model_config = ConfigDict(title="Examples to leave out")

    without_ids: tuple[Name, ...] = Field((), description="The ids of documents to leave out.")
    without_ids_file: Path | None = Field(None, description="A file of such ids, one a line.")
    without_from: Moment | None = Field(
        None, description="Leave out labels sent from this time, such as `2026-03-01T09:00`; UTC unless it says."
    )
    without_until: Moment | None = Field(None, description="Leave out labels sent before this time.")

    @model_validator(mode="after")
    def _a_span(self) -> Self:
        if self.without_from and self.without_until and self.without_from >= self.without_until:
            raise ValueError("--without-from must be earlier than --without-until")
        return self


class ExportSettings(LeaveOutSettings, TopicSettings, KafkaSettings, LogSettings):
    follow: bool = Field(False, description="Go on printing what the group learns, until interrupted.")


def _model_setting(name: str) -> str:
    if (key := name.lstrip("-").replace("-", "_")) not in GroupModelSettings.model_fields:
        raise ValueError(f"{name} is not a model setting")
    return key


class RebuildSettings(LeaveOutSettings, TopicSettings, KafkaSettings, GroupModelSettings, LogSettings):
    new_journal_topic: Topic | None = Field(
        None, description="The new, empty topic to copy the journal to. Unset, `GROUP-journal-2` and so on."
    )
    dry_run: bool = Field(False, description="Say what would change, and how accuracy would, and write nothing.")
    reset: tuple[Annotated[Name, AfterValidator(_model_setting)], ...] = Field(
        (), description="Model settings to return to their defaults, such as `allowed-labels` or `initial-model`."
    )
    restart_input: bool = Field(
        False, description="Read input topics that were made anew, or have other names, from their beginning."
    )
