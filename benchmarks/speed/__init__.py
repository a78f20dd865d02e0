"""How fast the worker is beside its peers. Run `python -m benchmarks.speed --help`."""
