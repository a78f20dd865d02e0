"""The limits on input. Each keeps one stream from taking a worker's time or memory."""

MAX_RECORD_BYTES = 1 << 20
MAX_NAME_BYTES = 256  # an id or a label
MAX_FEATURES = 65_536
MAX_CLASSES = 256
MAX_STATE_BYTES = 64 << 20
