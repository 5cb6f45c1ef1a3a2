"""Tensorkiln leaves the process that hosts it alive, and as it found it."""

import signal

import numpy as np
import tensorflow as tf

from sample_models import DIGITS, write_graph

FAULTS = [
    signal.SIGILL,
    signal.SIGTRAP,
    signal.SIGBUS,
    signal.SIGFPE,
    signal.SIGSEGV,
    signal.SIGSYS,
]


def test_compiling_takes_over_no_signal(python):
    script = """
import sys, numpy as np, tensorkiln

def dispositions():
    return [line for line in open("/proc/self/status") if line.startswith(("SigCgt", "SigBlk"))]

before = dispositions()
tensorkiln.load(sys.argv[1])(np.zeros((1, 8, 8, 1), np.float32))
assert dispositions() == before, (before, dispositions())
"""
    python(script, DIGITS)


def test_workers_block_all_signals_but_faults(python, dense_model):
    script = """
import os, sys, numpy as np, tensorkiln

others = set(os.listdir("/proc/self/task"))
model = tensorkiln.load(sys.argv[1], threads=3, choices={"parallel": 1})
model(np.ones((4096, 4), np.float32))
for task in ["", *(set(os.listdir("/proc/self/task")) - others)]:
    path = f"/proc/self/task/{task or os.getpid()}/status"
    print(*(line.split()[1] for line in open(path) if line.startswith("SigBlk")))
"""
    caller, *workers = (int(mask, 16) for mask in python(script, dense_model).split())
    assert caller == 0
    assert len(workers) == 2
    blockable = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
    for mask in workers:
        # A thread that has not started yet has them all blocked.
        unblocked = {number for number in blockable if not mask >> (number - 1) & 1}
        assert unblocked <= set(FAULTS)


def test_running_out_of_memory_raises_and_the_model_works_later(python, tmp_path):
    table = np.arange(1 << 20, dtype=np.float32).reshape(-1, 64)
    path = write_graph(
        tmp_path / "table.pb", lambda v1: tf.gather(table, v1.placeholder(tf.int32, (1,), "row"))
    )
    script = """
import os, resource, sys, numpy as np, tensorkiln

def attempt(spare):
    pages = int(open("/proc/self/statm").read().split()[0])
    limit = pages * resource.getpagesize() + spare
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))
    try:
        tensorkiln.load(sys.argv[1])(np.int32([3]))
        outcome = "ran"
    except tensorkiln.InternalError:
        raise
    except (MemoryError, tensorkiln.Error):
        outcome = "raised"
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert tensorkiln.load(sys.argv[1])(np.int32([3]))[0, 0] == 192
    print(outcome, flush=True)

for spare in [*range(1 << 20, 50 << 20, 3 << 20), 1 << 30]:
    if os.fork() == 0:
        attempt(spare)
        os._exit(0)
    assert os.wait()[1] == 0, spare
"""
    outcomes = python(script, path, KILN_CACHE_BYTES="0").split()
    assert (outcomes[0], outcomes[-1]) == ("raised", "ran")
