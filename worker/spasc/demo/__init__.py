"""The whole pipeline in one process, on made-up readers whose tastes drift and return."""
