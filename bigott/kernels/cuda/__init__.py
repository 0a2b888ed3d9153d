"""The GPU forms of the primitives, as CuPy raw kernels. CuPy is imported only when one runs."""
