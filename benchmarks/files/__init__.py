"""`replay` and `send` on real files."""
