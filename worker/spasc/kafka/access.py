"""Asks Kafka what a worker's login may do, before it does anything.

Otherwise a missing ACL could show hours later: at the first drift, trim or restore.
"""

from concurrent.futures import Future

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import TopicDescription  # type: ignore[attr-defined]

from spasc.errors import SpascError
from spasc.kafka.cluster import REQUEST_SECONDS, Cluster, error_of
from spasc.kafka.options import WorkerOptions
from spasc.kafka.topics import InternalTopics


def require_topic_acls(cluster: Cluster, options: WorkerOptions) -> None:
    """Name every ACL that is missing. Topics that do not exist yet are passed over."""
    if cluster.embedded:
        return
    needs = _needs(options)
    answers = cluster.admin.describe_topics(
        TopicCollection(list(needs)),
        include_authorized_operations=True,
        request_timeout=REQUEST_SECONDS,
    )
    missing = [
        f"{operation} on the topic {topic}"
        for topic, answer in answers.items()
        for operation in needs[topic]
        if _is_denied(operation, answer)
    ]
    if missing:
        raise SpascError(
            f"Kafka denied access: this login needs the ACL {', and '.join(missing)}. "
            "docs/security.md lists them all."
        )


def _is_denied(operation: str, answer: Future[TopicDescription]) -> bool:
    try:
        allowed = {op.name.replace("_", "") for op in answer.result().authorized_operations or ()}
    except KafkaException as exception:
        return error_of(exception).code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
    # The topic was just described. A broker that leaves that out does not keep such lists.
    return "DESCRIBE" in allowed and operation.upper() not in allowed


def _needs(options: WorkerOptions) -> dict[str, tuple[str, ...]]:
    internal, own = InternalTopics(options.group), ("Read", "Write", "DescribeConfigs")
    outputs = options.predictions_topic, options.drift_topic, options.dead_letters_topic
    return {
        **dict.fromkeys((options.features_topic, options.labels_topic), ("Read",)),
        **dict.fromkeys(outputs, ("Write",)),
        internal.state: own,
        internal.log: (*own, "Delete"),
        internal.forward: (*own, "Delete"),
    }
