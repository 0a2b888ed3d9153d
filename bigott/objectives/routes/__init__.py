"""The ways to a gradient. Each file here that defines a `Route` adds one."""
