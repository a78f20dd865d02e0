"""Events as users send them, and the binary rows that the engine reads."""
