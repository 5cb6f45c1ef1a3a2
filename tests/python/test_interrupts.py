"""Ctrl-C stops an endless loop."""

import signal
import subprocess
import time
from pathlib import Path

import pytest

ENDLESS = Path(__file__).parents[1] / "helpers" / "endless.pbtxt"
KILN = Path(__file__).parents[2] / "build" / "bin" / "kiln"
BACKENDS = ["reference", "native", "c"]

OPENING = """
import os, signal, sys, threading
import numpy as np, pytest, tensorkiln

path, backend = sys.argv[1:]
model = tensorkiln.load(path, backend=backend)
assert model(np.int32(3)) == 12
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.alarm(60)

def send_soon(number):
    threading.Timer(0.1, os.kill, (os.getpid(), number)).start()
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_run_raises_keyboard_interrupt_and_the_model_works_on(python, backend):
    script = """
for run in [model, lambda step: model.run({"step": step})]:
    with pytest.raises(KeyboardInterrupt):
        send_soon(signal.SIGINT)
        run(np.int32(0))
    print(model(np.int32(7)))

with pytest.raises(KeyboardInterrupt):
    send_soon(signal.SIGINT)
    tensorkiln.verify(path, {"step": np.int32(0)}, {"total": np.int32(0)}, backend=backend)
"""
    assert python(OPENING + script, ENDLESS, backend).split() == ["14", "14"]


def test_a_handler_runs_as_ordinary_code_and_only_its_exception_ends_the_run(python):
    script = """
other = model.clone()
tiny = sys.float_info.min

def carry_on(*_):
    print(other(np.int32(4)), tiny / 2 > 0)
    with pytest.raises(tensorkiln.Error, match="signal handler"):
        model(np.int32(4))
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    send_soon(signal.SIGUSR2)

def give_up(*_):
    raise TimeoutError

signal.signal(signal.SIGUSR1, carry_on)
signal.signal(signal.SIGUSR2, give_up)
with pytest.raises(TimeoutError):
    send_soon(signal.SIGUSR1)
    model(np.int32(0))
"""
    assert python(OPENING + script, ENDLESS, "native").split() == ["12", "True"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_command_line_ends(backend, tmp_path):
    def restore_default():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    words = [KILN, "run", ENDLESS, "--bind", "step=0", "--backend", backend, "--dump-ir", tmp_path]
    with subprocess.Popen(words, preexec_fn=restore_default) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
