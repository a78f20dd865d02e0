"""Talks to a Confluent-compatible schema registry."""

import contextlib
import re
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from spasc.errors import SpascError, UnavailableError, UsageError
from spasc.events.formats.options import FormatOptions
from spasc.events.refusals import Reason, RefusedError
from spasc.secret import Secret, redact

# The worker's loop waits for each request, and itself tries again later.
_PATIENCE = {"timeout": 3, "max.retries": 0}
_NUMBER_PROPERTY = re.compile(r"(timeout|retries|\.ms|\.sec|capacity)$")
_SECRET_PROPERTY = re.compile(r"password|secret|token$|user\.info|proxy")
_URL_PASSWORD = re.compile(r"//[^/:]*:([^/]*)@")
# A 404 without one of these codes comes from something else, such as a proxy or a wrong path.
_NOT_FOUND = (40401, 40402, 40403)
_ABSENCE_SECONDS = 1  # so that a run of records with one unknown id is not a run of requests


class Source(NamedTuple):
    name: str  # by which other schemas import it
    text: str


class Registry:
    def __init__(self, options: FormatOptions) -> None:
        try:
            self._client = SchemaRegistryClient(_properties(options))
        except (ValueError, TypeError, OSError) as error:
            raise UsageError(redact(f"The schema registry's settings are wrong: {error}")) from None
        self._absent: set[int] = set()
        self._absent_until = 0.0

    def sources(self, schema_id: int) -> tuple[str, list[Source]]:
        """A schema's type, and its text after those of all that it refers to."""
        if time.monotonic() > self._absent_until:
            self._absent, self._absent_until = set(), time.monotonic() + _ABSENCE_SECONDS
        if 0 < schema_id < 2**31 and schema_id not in self._absent:
            # The client would keep even an empty answer.
            self._client.clear_caches()  # type: ignore[no-untyped-call]
            with _unless_absent():
                schema = self._client.get_schema(schema_id)
                sources = [*self._imports(schema, set()), Source("", _text(schema))]
                return schema.schema_type or "AVRO", sources
            self._absent.add(schema_id)
        detail = f"the registry lacks schema {schema_id}, or one that it refers to"
        raise RefusedError(Reason.MALFORMED, detail)

    def _imports(self, schema: Schema, seen: set[str]) -> Iterator[Source]:
        for reference in schema.references or ():
            name, subject, version = reference.name, reference.subject, reference.version
            if name and subject and version and name not in seen:
                seen.add(name)
                imported = self._client.get_version(subject, version, deleted=True).schema
                yield from self._imports(imported, seen)
                yield Source(name, _text(imported))

    def register(self, subject: str, schema_type: str, text: str) -> int:
        """The schema's id. If it is there already, the right to read is enough."""
        schema, refusal = Schema(text, schema_type), "not found"
        with _unless_absent():
            return _id(self._client.lookup_schema(subject, schema).schema_id)
        with _unless_absent():
            try:
                return _id(self._client.register_schema(subject, schema))
            except SchemaRegistryError as error:
                if error.http_status_code not in (403, 409, 422):
                    raise
                refusal = redact(str(error))
        raise SpascError(
            f"The schema registry refuses our {schema_type} schema as {subject}: {refusal}. "
            "Use another topic, or register the file from schemas/ yourself."
        )


def _id(schema_id: int | None) -> int:
    if not schema_id:
        raise ValueError("its answer holds no id")
    return schema_id


def _text(schema: Schema) -> str:
    if not schema.schema_str:
        raise ValueError("its answer holds no schema")
    return schema.schema_str


@contextlib.contextmanager
def _unless_absent() -> Iterator[None]:
    """Leave the block if the registry has no such thing. Any other failure is worth a wait."""
    try:
        yield
    except Exception as error:  # the client lets its HTTP library's and its parser's errors out
        if not (isinstance(error, SchemaRegistryError) and error.error_code in _NOT_FOUND):
            raise UnavailableError(
                f"Cannot use the schema registry: {redact(str(error) or repr(error))[:300]}. "
                "Check that it is up, and --schema-registry and --schema-registry-auth."
            ) from None


def _properties(options: FormatOptions) -> dict[str, Any]:
    properties: dict[str, Any] = {"url": options.schema_registry, **_PATIENCE}
    secrets = _URL_PASSWORD.findall(options.schema_registry or "")
    for name, value in options.registry_property.items():
        properties[name] = float(value) if _NUMBER_PROPERTY.search(name) else value
        secrets += [value] if _SECRET_PROPERTY.search(name) else []
    for secret in secrets:
        Secret(secret)  # from now on it is struck from messages
    if options.schema_registry_auth:
        properties["basic.auth.user.info"] = options.schema_registry_auth.reveal()
    return properties
