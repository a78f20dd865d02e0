"""The settings of `replay` and `send`. This file is light, so that `--help` can import it."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from spasc.engine.options import EngineOptions
from spasc.errors import UsageError

FILE = Meta(description="CSV, TSV or JSON Lines, each also gzipped, or Parquet.")


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    label_column: Annotated[str, Meta(description="The column of labels.")] = "label"
    stream_column: Annotated[
        str | None, Meta(description="The column of stream ids. Without it, all is one stream.")
    ] = None
    text_column: Annotated[str | None, Meta(description="A column of free text.")] = None
    ignore_columns: Annotated[
        tuple[str, ...], Meta(description="Columns that are not features.")
    ] = ()
    category_columns: Annotated[
        tuple[str, ...], Meta(description="Columns that are categories, even if they hold numbers.")
    ] = ()
    as_array: Annotated[
        bool, Meta(description="Give the features as an array of numbers, not by name.")
    ] = False
    label_share: Annotated[
        float, Meta(ge=0, le=1, description="The share of the labels that are revealed.")
    ] = 1.0
    label_delay: Annotated[
        int, Meta(ge=0, le=10**15, description="How many rows later a label is revealed.")
    ] = 0
    seed: Annotated[int, Meta(ge=0, description="Chooses which labels are revealed.")] = 0
    time_column: Annotated[
        str | None, Meta(description="The column of event times. Without it, a row takes 1 ms.")
    ] = None
    label_time_column: Annotated[
        str | None, Meta(description="The column that says when each label came.")
    ] = None
    time_format: Annotated[
        str | None,
        Meta(
            description="For times that are not ISO 8601: a pattern such as %d/%m/%Y, "
            "or the unit of numbers (d, s, ms, us or ns)."
        ),
    ] = None
    decimal_mark: Annotated[
        Literal["auto", "point", "comma"], Meta(description="What comes before a fraction.")
    ] = "auto"
    encoding: Annotated[str, Meta(description="The encoding of a text file.")] = "utf-8"

    def __post_init__(self) -> None:
        if check := getattr(super(), "__post_init__", None):
            check()
        if self.label_time_column and not self.time_column:
            raise UsageError("--label-time-column needs --time-column too.")
        if self.label_time_column and self.label_delay:
            raise UsageError("Give either --label-time-column or --label-delay, not both.")


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(EngineOptions, FileOptions):
    predictions: Annotated[
        Path | None, Meta(description="Write each row's prediction to this CSV file.")
    ] = None
    plot: Annotated[
        Path | None, Meta(description="Draw accuracy, concepts and drifts in this image.")
    ] = None
    positive_label: Annotated[
        str | None, Meta(description="Report the precision-recall curve of this class.")
    ] = None
    prior: Annotated[Path | None, Meta(description="Give every stream this prior.")] = None
    save_prior: Annotated[
        Path | None, Meta(description="Learn a prior from all streams together, and save it here.")
    ] = None
    save_state: Annotated[
        Path | None, Meta(description="Save the streams' models here, for run --from-snapshot.")
    ] = None

    def __post_init__(self) -> None:
        FileOptions.__post_init__(self)
        timed = self.time_column or self.label_wait != EngineOptions.label_wait
        if self.default_label is not None and not timed:
            raise UsageError(
                "--default-label is learnt when an event's wait ends, so it needs --time-column. "
                "Or, as rows are then 1 ms apart, give --label-wait 500ms to wait 500 rows."
            )

    def engine(self) -> EngineOptions:
        values = {field.name: getattr(self, field.name) for field in fields(EngineOptions)}
        values["probabilities"] |= self.positive_label is not None
        return EngineOptions(**values)
