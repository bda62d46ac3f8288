"""Many more of the tests' random requests: awkward tables, extreme sizes, odd names and any options.

Usage: python benchmarks/any_request.py [COUNT]
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from test_any_request import run_request


def outcome(seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            return "a result" if run_request(Path(folder), seed, pages=seed % 8 == 0) else "a message"
        except AssertionError as error:
            print(f"seed {seed}: {error}")
            return "a fault"


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        found = Counter(pool.map(outcome, range(int(sys.argv[1]) if sys.argv[1:] else 2000), chunksize=20))
    print(dict(found))
    sys.exit("a fault" in found)
