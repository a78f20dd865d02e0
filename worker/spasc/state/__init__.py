"""What is stored: the formats, and the local copy. It knows no Kafka."""
