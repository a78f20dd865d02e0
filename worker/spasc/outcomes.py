"""What becomes of labels, in the terms that the engine counts and the metrics show."""

OUTCOMES = ("correct", "wrong", "duplicate", "corrected", "unmatched", "assumed", "skipped")
DRIFT_KINDS = ("new", "recurring")
LABEL_DELAY_SECONDS = (0.1, 1, 10, 60, 600, 3600, 21600, 86400, 604800, 2592000, 7776000)
MAX_WATCHED_CLASSES = 32
