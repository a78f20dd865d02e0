"""The only part of spasc that talks to Kafka."""
