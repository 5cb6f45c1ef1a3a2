"""The program behind scripts/check_random_graphs."""

import argparse
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import guarded

from .trial import try_seed

parser = argparse.ArgumentParser(
    "check_random_graphs", description="Compares every backend with TensorFlow or TFLite."
)
parser.add_argument("count", type=int, nargs="?", default=3000, help="how many graphs")
parser.add_argument("--first", type=int, default=0, help="the seed of the first")
parser.add_argument("--survey", action="store_true", help="go on after a fault, and shrink none")
arguments = parser.parse_args()

warnings.filterwarnings("ignore", module="tensorflow")
faults = 0
with guarded.Worker() as worker:
    for tried, seed in enumerate(range(arguments.first, arguments.first + arguments.count), 1):
        folder = Path(tempfile.mkdtemp(prefix=f"graph{seed}-"))
        if report := try_seed(worker, seed, folder, shrinks=not arguments.survey):
            print(report, flush=True)
            faults += 1
        else:
            shutil.rmtree(folder)
        must_stop = faults > 0 and not arguments.survey
        if must_stop or tried % 25 == 0 or tried == arguments.count:
            print(f"{tried - faults} of {tried} graphs agree", flush=True)
        if must_stop:
            break
sys.exit(1 if faults else 0)
