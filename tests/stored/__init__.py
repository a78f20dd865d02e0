"""State as each released format stored it. These files are never changed or removed."""
