"""Passwords and keys, which never show in logs, errors or help."""

MASK = "***"
_SHORTEST = 4  # masking every "a" would garble the text and give the secret away
_known: set[str] = set()


class Secret:
    """A setting that prints as a mask. Its text is also struck from whatever `redact` is given."""

    def __init__(self, text: str) -> None:
        self._text = text
        _known.add(text)

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return MASK


def redact(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, MASK)
    return text
