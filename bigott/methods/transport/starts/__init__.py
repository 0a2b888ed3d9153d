"""Where attempts begin. Each file here that defines a `Start` adds its attempts to every transport solve."""
