"""Time bigott beside its peers and beside the machine's limits. Prints Markdown tables. Needs Linux.

    features   every feature on a small and a large input, beside its peers; then the hot loops (the default)
    growth     every feature's time and memory on ten times the input
    small      30 small random problems: the objective and the time beside POT's
    loops      the hot loops beside the machine's matrix-product rate and memory bandwidth
    scale      stores of up to a billion entries, which take about 5 GB of disk
    gpu        the tests that need a GPU, and then the GPU's figures

The peers are the `test` extra's, ott-jax, and cblearn (`pip install --no-deps cblearn`). Any that is missing is named
and left out.
"""

import argparse
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "part", nargs="?", default="features", choices=("features", "growth", "small", "loops", "scale", "gpu")
    )
    parser.add_argument("--only", nargs="+", metavar="WORD", help="only the features whose names hold one of these")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="default: a fresh one")
    parser.add_argument("--entries", type=int, default=10**9, help="scale: the size of the largest stores")
    parser.add_argument("--folder", help="scale: keep the stores here, for later runs")
    options = parser.parse_args()
    print(f"Seed {options.seed}\n")
    from benchmarks import comparison, gpu, loops, scale, small

    with tempfile.TemporaryDirectory(dir=".") as folder:
        if options.part in ("features", "growth"):
            getattr(comparison, options.part)(folder, options.seed, options.only)
        if options.part == "loops" or (options.part == "features" and not options.only):
            loops.run(folder, options.seed)
        if options.part == "small":
            small.run(options.seed)
        if options.part == "scale":
            scale.run(options.folder or folder, options.seed, options.entries)
        if options.part == "gpu":
            from bigott.kernels.readiness import gpu_memory

            gpu_memory()
            subprocess.run([sys.executable, "-m", "pytest", "-m", "gpu"], cwd=Path(__file__).parents[1], check=True)
            gpu.run(folder, options.seed, options.only)


if __name__ == "__main__":
    main()
