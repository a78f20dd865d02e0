"""The settings of the commands that use Kafka. This file is light, so `--help` can import it."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from spasc.engine.options import EngineOptions
from spasc.errors import UsageError
from spasc.events.formats.options import FormatOptions
from spasc.units import Size, TimeSpan

# What Kafka allows in a topic's name, less the room for the internal topics' endings.
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]+$", max_length=240)]
LEAST_MEMORY, USUAL_MEMORY = Size(512 << 20), Size(2 << 30)


@dataclass(frozen=True, kw_only=True)
class KafkaOptions:
    brokers: Annotated[str, Meta(description="Kafka's addresses, as host:port,host:port.")] = (
        "localhost:9092"
    )
    kafka: Annotated[
        dict[str, str],
        Meta(
            description="Any librdkafka property. In the environment, sasl.password is "
            "SPASC_KAFKA_SASL_PASSWORD.",
            extra={"short_flag": "-X"},
        ),
    ] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, kw_only=True)
class GroupOptions(KafkaOptions):
    group: Annotated[
        _Name, Meta(description="The consumer group. It names the internal topics and the model.")
    ] = "spasc"


@dataclass(frozen=True, kw_only=True)
class InputOptions(KafkaOptions):
    features_topic: Annotated[_Name, Meta(description="The topic of feature events.")] = "features"
    labels_topic: Annotated[_Name, Meta(description="The topic of labels.")] = "labels"
    partitioner: Annotated[
        Literal["murmur2", "crc32", "fnv1a"],
        Meta(
            description="The hash that gives a stream its partition: murmur2 as in Java, "
            "crc32 as in librdkafka, or fnv1a as in Sarama."
        ),
    ] = "murmur2"


@dataclass(frozen=True, kw_only=True)
class WorkerOptions(FormatOptions, EngineOptions, InputOptions, GroupOptions):
    predictions_topic: Annotated[_Name, Meta(description="The topic of predictions.")] = (
        "predictions"
    )
    drift_topic: Annotated[_Name, Meta(description="The topic of drift events.")] = "drift"
    dead_letters_topic: Annotated[_Name, Meta(description="The topic of refused records.")] = (
        "dead-letters"
    )
    share_predictions_topic: Annotated[
        bool, Meta(description="Let a new group write to a predictions topic that is in use.")
    ] = False
    metrics_host: Annotated[str, Meta(description="The address that serves /metrics.")] = (
        "127.0.0.1"
    )
    metrics_port: Annotated[
        int, Meta(ge=0, le=65535, description="Its port. With 0 the system picks one.")
    ] = 9108
    watch_streams: Annotated[
        tuple[str, ...],
        Meta(max_length=100, description="Streams that always have metrics of their own."),
    ] = ()
    state_dir: Annotated[
        Path | None,
        Meta(description="The local copy of the state. By default, in the user's cache folder."),
    ] = None
    memory_limit: Annotated[
        Size, Meta(description="The most memory to use. What does not fit stays on disk.")
    ] = USUAL_MEMORY
    commit_interval: Annotated[
        timedelta, Meta(description="About how long outputs wait to be committed, and so readable.")
    ] = timedelta(milliseconds=100)
    stream_ttl: Annotated[
        timedelta | None,
        Meta(description="Erase a stream, with all that it learnt, once it is idle this long."),
    ] = None
    from_snapshot: Annotated[
        Path | None, Meta(description="Start a new group from this snapshot.")
    ] = None
    skip_labels: Annotated[
        TimeSpan | None,
        Meta(description="Leave out the labels with these timestamps (ISO; UTC unless stated)."),
    ] = None
    moved_offsets: Annotated[
        Literal["stop", "undo", "accept"],
        Meta(description="What to do if someone has moved the group's offsets."),
    ] = "stop"
    skip_lost_input: Annotated[
        bool, Meta(description="If input was deleted unread, go on from the oldest that is left.")
    ] = False

    def __post_init__(self) -> None:
        if check := getattr(super(), "__post_init__", None):
            check()
        if self.memory_limit.bytes < LEAST_MEMORY.bytes:
            raise UsageError(f"--memory-limit must be at least {LEAST_MEMORY}.")
        if self.commit_interval > timedelta(seconds=5):
            raise UsageError("--commit-interval must be at most 5s, or transactions time out.")
        outputs = {self.predictions_topic, self.drift_topic, self.dead_letters_topic}
        if len({self.features_topic, self.labels_topic} - outputs) < 2:
            raise UsageError("The two input topics must differ from each other and the outputs.")
