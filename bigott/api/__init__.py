"""Defaults and wiring: the functions that users call."""
