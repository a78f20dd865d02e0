"""The settings of the topics' formats. This file is light, so that `--help` can import it."""

import dataclasses
from typing import Annotated, Literal

from msgspec import Meta

from spasc.errors import UsageError
from spasc.secret import Secret


@dataclasses.dataclass(frozen=True, kw_only=True)
class FormatOptions:
    """Each field is a flag of `run`."""

    field: Annotated[
        dict[str, str],
        Meta(description="Where your events hold one of our fields, as in stream_id=user.id."),
    ] = dataclasses.field(default_factory=dict)
    labels_field: Annotated[
        dict[str, str], Meta(description="The same, where the labels topic differs.")
    ] = dataclasses.field(default_factory=dict)
    schema_registry: Annotated[
        str | None,
        Meta(description="A schema registry's URL. With it, input may be Avro or Protobuf too."),
    ] = dataclasses.field(default=None, repr=False)
    schema_registry_auth: Annotated[
        Secret | None, Meta(description="The registry's USER:PASSWORD.")
    ] = None
    registry_property: Annotated[
        dict[str, str],
        Meta(description="A property of Confluent's registry client, such as ssl.ca.location."),
    ] = dataclasses.field(default_factory=dict, repr=False)
    output_format: Annotated[
        Literal["json", "json-schema", "avro", "protobuf"],
        Meta(description="Of predictions and drift events. All but json use the registry."),
    ] = "json"

    def __post_init__(self) -> None:
        if check := getattr(super(), "__post_init__", None):
            check()
        if self.output_format != "json" and not self.schema_registry:
            raise UsageError(f"--output-format {self.output_format} needs --schema-registry.")
