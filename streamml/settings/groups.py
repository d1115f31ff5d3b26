"""Settings that several commands share.

A setting is declared once, as a described pydantic field. That makes it a flag (`--memory-mb`), a variable
(`STREAMML_MEMORY_MB`), a TOML key (`memory_mb`) and a row of the manual. A command's settings inherit from the groups
that it needs. `--help` imports this module, so it imports nothing heavy.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

if TYPE_CHECKING:
    from streamml.recipe import Recipe

Name = Annotated[str, Field(min_length=1)]

PRESETS = {"papers": ("mmp,rdt", "lorm")}


class Positional(NamedTuple):
    """`Annotated[Path, Positional("FILE")]` is an argument: it is given by position, on the command line only."""

    metavar: str


class Settings(BaseModel):
    """The base of every group. A `title` in a group's `model_config` heads its part of `--help`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False, hide_input_in_errors=True
    )


class LogSettings(Settings):
    model_config = ConfigDict(title="Logs")

    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="The least level to log.")
    log_format: Literal["text", "json"] = Field("text", description="Readable lines, or one JSON object a line.")

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return value.lower() if isinstance(value, str) else value


class RuleSettings(Settings):
    model_config = ConfigDict(title="Rules")

    min_labels: int | None = Field(None, ge=0, description="The fewest labels that a prediction has.")
    max_labels: int | None = Field(None, ge=1, description="The most labels that a prediction has.")
    top_k: int | None = Field(
        None, ge=1, description="How many labels `scores` lists, at least. Unset, the chosen ones and three more."
    )
    min_precision: float | None = Field(
        None, gt=0, lt=1, description="Choose only labels that keep precision at this level, such as 0.95."
    )


class EncoderSettings(Settings):
    model_config = ConfigDict(title="Encoder")

    encoder: Name | None = Field(
        None,
        description="A pretrained text encoder beside the words: `static`, a name on the Hugging Face hub, or a "
        "folder. Needs `streamml[encoders]`. For a trained model, where its encoder now is.",
    )


class EmbeddingSettings(Settings):
    model_config = ConfigDict(title="Embeddings")

    embedding_field: Name | None = Field(
        None, description="The field or column that holds an embedding which was already computed."
    )


class ModelSettings(RuleSettings, EncoderSettings, EmbeddingSettings):
    model_config = ConfigDict(title="Model")

    taxonomy: Path | None = Field(
        None,
        description="A file of labels that can be predicted before any example: a list of names, or a table with "
        "`name` and any of `description`, `parent` and `one_of`.",
    )
    ranker: Name | None = Field(
        None,
        description="What scores the labels: `arow`, `dense-rdt`, or the papers' `mmp`, `rdt`, `perceptron` and "
        "`knn`. A comma joins several. Unset, `arow,dense-rdt`.",
    )
    decision: Name | None = Field(
        None,
        description="What turns scores into a label set: `shared`, the papers' `zero`, `tifs`, `tcrs` and `lorm`, "
        "or `count` after `rdt`. Unset, `shared`.",
    )
    preset: Literal["papers"] | None = Field(
        None, description="`papers` is `--ranker mmp,rdt --decision lorm`; either flag overrides its half."
    )
    objective: Literal["f1", "hamming"] = Field(
        "f1", description="What the chosen label sets aim at. The papers' decisions ignore it."
    )
    seed: int = Field(0, ge=0, lt=2**32, description="Seeds the random trees.")
    memory_mb: int = Field(1024, gt=0, description="The most memory that the model may hold, in megabytes.")
    label_map: dict[Name, str | None] = Field(
        {},
        description="`OLD=NEW` renames a label, or merges it into another. `OLD=` retires it.",
    )
    allowed_labels: tuple[Name, ...] | None = Field(
        None, min_length=1, description="Learn only these labels, as named after the label map. Unset, learn any."
    )

    @field_validator("ranker", mode="before")
    @classmethod
    def _join_rankers(cls, value: object) -> object:
        return ",".join(map(str, value)) if isinstance(value, list | tuple) else value

    @field_validator("label_map")
    @classmethod
    def _retire_on_empty(cls, value: dict[str, str | None]) -> dict[str, str | None]:
        return {old: new or None for old, new in value.items()}  # TOML has no null

    def recipe(self) -> "Recipe":
        from streamml.recipe import Recipe

        ranker, decision = PRESETS[self.preset] if self.preset else (None, None)
        return Recipe.named(
            self.ranker or ranker,
            self.decision or decision,
            objective=self.objective,
            seed=self.seed,
            memory_mb=self.memory_mb,
            label_map=self.label_map,
            allowed_labels=self.allowed_labels,
            taxonomy=self.taxonomy,
            encoder=self.encoder,
            embedding_field=self.embedding_field,
            **self.model_dump(include=set(RuleSettings.model_fields)),
        )


class FieldSettings(EmbeddingSettings):
    model_config = ConfigDict(title="Fields")

    id_field: Name | None = Field(
        None, description="The field or column that holds the id; a dotted path looks inside JSON. Unset, `id`."
    )
    text_field: tuple[Name, ...] = Field(
        (),
        description="The fields or columns that hold the text. Unset, `text`; in a file, other usual names too.",
    )
    label_field: Name | None = Field(
        None,
        description="The field or column that holds the labels; `tags.name` takes a field of each element of a list. "
        "Unset, `labels`; in a file, other usual names too.",
    )
    features_field: Name | None = Field(
        None, description="The JSON field that holds numeric features, by name or as a list. Unset, `features`."
    )
    label_separator: Name | None = Field(
        None, description="What separates labels that come as one string. Unset, a semicolon, a bar or a comma."
    )
    label_columns: tuple[Name, ...] = Field(
        (),
        description="The 0/1 columns or fields that each hold one label: names and, in a file, `FIRST..LAST` or "
        "`Class*`.",
    )
    feature_columns: tuple[Name, ...] = Field(
        (),
        description="The columns or fields that each hold a number or a category: names and, in a file, patterns. "
        "Unset, none beside text, and in a file without text all that are left over.",
    )
    category_field: tuple[Name, ...] = Field(
        (), description="The fields or columns whose values are categories, and neither text nor numbers."
    )
    empty_labels: Literal["none", "unknown"] | None = Field(
        None,
        description="What a blank label cell or field means: no label applies, or nobody has labelled it. "
        "Unset, the latter, but a blank among a row's ticks means no.",
    )
    multi_hot: bool | None = Field(
        None,
        description="Whether a list of numbers has a 0 or 1 for each label, and not the numbers of those that apply. "
        "Unset, it is told from the values.",
    )
    label_threshold: float | None = Field(
        None,
        gt=0,
        description="The least score at which a label applies, where labels are scored. Unset, only 0 and 1.",
    )
    unknown_label: Name | None = Field(
        None, description="A value, such as `-1` or `TBD`, which says that a label or a row's labels are unknown."
    )
    envelope: Literal["debezium"] | None = Field(
        None, description="The records are Debezium's change events, and the fields are the columns of their table."
    )

    @model_validator(mode="after")
    def _labels_are_no_input(self) -> Self:
        for key in ("text_field", "category_field", "feature_columns"):
            if both := {self.label_field, *self.label_columns}.intersection(getattr(self, key)):
                flag = key.replace("_", "-")
                raise ValueError(f"--{flag} names {both.pop()!r}, which holds the labels that are to be predicted")
        return self


class FileSettings(FieldSettings):
    model_config = ConfigDict(title="Files")

    format: Literal["jsonl", "json", "csv", "tsv", "libsvm", "arff", "fasttext"] | None = Field(
        None, description="The file's format. Unset, it is told from the name and the first lines."
    )
    encoding: Name = Field("utf-8", description="The file's text encoding, such as `cp1252` or `utf-16`.")
    header: tuple[Name, ...] = Field((), description="The names of the columns, for a CSV file that has no header.")
    delimiter: Name | None = Field(
        None, description="The character between a CSV file's cells, or `tab`. Unset, it is told from the header."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="The decimal mark in a CSV file's numbers. Unset, it is told from the first rows."
    )
    sheet: Name | None = Field(
        None, description="The sheet of a workbook to read. Unset, the first with usual column names, else the longest."
    )
    long_form: bool | None = Field(
        None,
        description="Whether a document has a row for each of its labels. If so, the file is held in memory. "
        "Unset, a file that looks so is refused.",
    )
    labels_xml: Path | None = Field(
        None, description="The Mulan file that names an ARFF file's labels. Unset, the one beside it."
    )
    skip_bad_rows: bool = Field(False, description="Log each bad row by its line and go on, as for an empty one.")
