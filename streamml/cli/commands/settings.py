"""The settings of the commands that work on files."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from streamml.settings.groups import FileSettings, LogSettings, ModelSettings, Positional, Settings


class InputSettings(Settings):
    file: Annotated[Path, Positional("FILE")] = Field(description="The documents, plain or compressed; `-` is stdin.")


class SavedModelSettings(Settings):
    model: Annotated[Path, Positional("MODEL")] = Field(description="A model file, or a service's state folder.")


class TrainingSettings(Settings):
    passes: int = Field(1, ge=1, description="How many times to learn the training file.")
    refit: bool = Field(False, description="After training, fit the decision afresh on the trained rankers' scores.")


class OutputSettings(Settings):
    as_json: bool = Field(False, alias="json", description="Print one JSON object instead of a table.")


class EvaluateSettings(InputSettings, OutputSettings, TrainingSettings, ModelSettings, FileSettings, LogSettings):
    test: Path | None = Field(
        None, description="Learn all of FILE, then score this file. Unset, each row of FILE is scored and then learned."
    )
    delay: int = Field(0, ge=0, description="Learn each row's labels only after this many more rows have been tagged.")
    window: int = Field(1000, ge=1, le=1_000_000, description="How many of the latest rows the rolling figures cover.")
    predictions: Path | None = Field(None, description="Write a prediction message for each row to this file.")
    report: Path | None = Field(None, description="Write a self-contained HTML report to this file.")
    per_label: bool = Field(False, description="Also print every label's precision, recall and support.")

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if self.test is None and (self.passes > 1 or self.refit):
            raise ValueError("--passes and --refit need --test FILE: without it each row is seen once")
        if self.test is not None and self.delay:
            raise ValueError("--delay cannot go with --test, whose rows are never learned")
        return self


class TrainSettings(InputSettings, TrainingSettings, ModelSettings, FileSettings, LogSettings):
    out: Path = Field(description="Where to write the model.")


class PredictSettings(SavedModelSettings, InputSettings, FileSettings, LogSettings):
    explain: bool = Field(False, description="Add the words or features that counted most for each chosen label.")


class InspectSettings(SavedModelSettings, OutputSettings, LogSettings):
    pass
