"""The engine without Kafka: files, back-tests and their reports."""
