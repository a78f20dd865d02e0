"""One shard's streams, their join and their windows. It has no clock and knows no Kafka."""
