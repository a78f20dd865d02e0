"""`spasc forget`."""

from spasc.cli.inspect import StreamSettings

Settings = StreamSettings

QUEUED = "No worker has confirmed it yet. The next to own the shard does it before anything else."


def main(settings: Settings) -> None:
    from spasc.kafka.tools import Tools

    with Tools(settings) as tools:
        done = tools.forget(settings.stream)
    stream = ascii(settings.stream)
    print(f"Erased the stream {stream}." if done else f"Ordered {stream} to be erased. {QUEUED}")
