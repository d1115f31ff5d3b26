"""The settings of the commands that work on files."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from streamml.settings.groups import (
    EncoderSettings,
    FileSettings,
    LogSettings,
    ModelSettings,
    Positional,
    RuleSettings,
    Settings,
)


class InputSettings(Settings):
    file: Annotated[Path, Positional("FILE")] = Field(description="The documents, plain or compressed; `-` is stdin.")


class SavedModelSettings(Settings):
    model: Annotated[Path, Positional("MODEL")] = Field(description="A model file, or a service's state folder.")


class TrainingSettings(Settings):
    passes: int = Field(1, ge=1, description="How many times to learn the training file.")
    refit: bool = Field(False, description="After training, fit the decision afresh on the trained rankers' scores.")


class OutputSettings(Settings):
    as_json: bool = Field(False, alias="json", description="Print JSON instead of a table.")


class StreamSettings(Settings):
    model_config = ConfigDict(title="Measuring")

    delay: int = Field(0, ge=0, description="Learn each row's labels only after this many more rows have been tagged.")
    feedback: Literal["whole", "corrections", "additions", "removals", "corrections-as-sets", "additions-as-sets"] = (
        Field("whole", description="What simulated reviewers send about a tagged row. The model learns nothing else.")
    )
    feedback_rate: float = Field(1.0, ge=0, le=1, description="The share of rows that the reviewers look at.")
    warm: int = Field(0, ge=0, description="Learn this many rows whole at the start, and score only those after them.")

    def protocol(self) -> dict[str, Any]:
        """As `Evaluation.prequential` takes them."""
        return {key: getattr(self, key) for key in StreamSettings.model_fields}


class RunSettings(StreamSettings, ModelSettings, FileSettings):
    """All that decides one run's figures."""

    model_config = ConfigDict(title="Measuring")

    model: Path | None = Field(
        None, description="Start from this model file or state folder, which is not changed. Unset, start from nothing."
    )
    window: int | None = Field(
        None,
        ge=1,
        le=1_000_000,
        description="How many of the latest rows show where the model has got to. Unset, 1,000, or the last quarter.",
    )


class ResultSettings(OutputSettings):
    report: Path | None = Field(None, description="Write a self-contained HTML report to this file.")


class EvaluateSettings(InputSettings, ResultSettings, TrainingSettings, RunSettings, LogSettings):
    test: Path | None = Field(
        None, description="Learn all of FILE, then score this file. Unset, each row of FILE is scored and then learned."
    )
    predictions: Path | None = Field(None, description="Write a prediction message for each row to this file.")
    per_label: bool = Field(False, description="Also print every label's precision, recall and support.")

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if self.test is None and (self.passes > 1 or self.refit):
            raise ValueError("--passes and --refit need --test FILE: without it each row is seen once")
        for key, field in StreamSettings.model_fields.items():
            if self.test is not None and getattr(self, key) != field.default:
                raise ValueError(f"--{key.replace('_', '-')} cannot go with --test, whose rows are never learned")
        return self


class VariantsSettings(Settings):
    variants: Annotated[tuple[Path, ...], Positional("SETTINGS")] = Field(
        description="Two or more TOML files, each measured against the first. An empty one stands for the defaults."
    )


class CompareSettings(InputSettings, VariantsSettings, ResultSettings, RunSettings, LogSettings):
    @model_validator(mode="after")
    def _several(self) -> Self:
        if len(self.variants) < 2:
            raise ValueError("compare needs two or more files of settings; an empty file stands for the defaults")
        return self


class TrainSettings(TrainingSettings, ModelSettings, FileSettings, LogSettings):
    file: Annotated[Path | None, Positional("FILE")] = Field(
        None, description="The labelled documents, plain or compressed; `-` is stdin. A --taxonomy is enough without."
    )
    out: Path = Field(description="Where to write the model.")

    @model_validator(mode="after")
    def _something_to_learn(self) -> Self:
        if self.file is None and self.taxonomy is None:
            raise ValueError("FILE is required, unless --taxonomy names the labels")
        return self


class PredictSettings(SavedModelSettings, InputSettings, RuleSettings, EncoderSettings, FileSettings, LogSettings):
    explain: bool = Field(False, description="Add the words or features that counted most for each chosen label.")


class InspectSettings(SavedModelSettings, OutputSettings, LogSettings):
    pass
