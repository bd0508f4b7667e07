"""`make bench`, or `make bench ARGS="cpu memory"`. Run it on an idle machine. It exits 1 if a target is missed.

Each bench_NAME.py here has `measure(folder)`, which yields figures.
"""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path


def bench(name):
    held = True
    with tempfile.TemporaryDirectory() as folder:
        for figure in import_module(f"tests.bench.bench_{name}").measure(Path(folder)):
            print(f"{name:<10}{figure}", flush=True)
            held &= figure.held
    return held


def main(wanted):
    known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
    if unknown := set(wanted) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    held = []
    for name in wanted or known:
        # A process for each: a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1) as pool:
            held.append(pool.submit(bench, name).result())
    sys.exit(0 if all(held) else 1)


if __name__ == "__main__":
    main(sys.argv[1:])
