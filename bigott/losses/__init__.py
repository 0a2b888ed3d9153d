"""Losses between two values. Each file here that defines a `Formula` adds one."""
