"""Memory with very many streams, and the time that a takeover takes."""
