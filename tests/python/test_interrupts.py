"""Ctrl-C stops an endless loop or a compilation, and leaves no files."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from sample_models import DIGITS, write_graph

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


@pytest.fixture(scope="module")
def slow_model(tmp_path_factory):
    """Layers of many widths, each of which needs code of its own."""

    def build(tf):
        x = tf.placeholder(tf.float32, (3, 8), "x")
        for width in range(9, 300):
            x = tf.sin(x @ np.ones((x.shape[1], width), np.float32))

    return write_graph(tmp_path_factory.mktemp("slow") / "slow.pb", build)


def test_a_compilation_raises_keyboard_interrupt_and_caches_nothing(python, tmp_path, slow_model):
    script = """
import os, signal, sys, numpy as np, pytest, tensorkiln

model = tensorkiln.load(sys.argv[1])
x = np.ones((3, 8), np.float32)

def stop(*_):
    with pytest.raises(tensorkiln.Error, match="signal handler"):
        model.clone()(x)
    raise KeyboardInterrupt

signal.signal(signal.SIGALRM, stop)
signal.setitimer(signal.ITIMER_REAL, 0.05)
with pytest.raises(KeyboardInterrupt):
    model(x)
"""
    (tmp_path / "temporary").mkdir()
    python(script, slow_model, TMPDIR=tmp_path / "temporary")
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == []
    assert list((tmp_path / "temporary").iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("waits_for", ["compiler", "runner"])
def test_the_command_line_removes_its_temporary_files(tmp_path, number, waits_for):
    """A script stands in for a child that takes its time."""
    script = tmp_path / "slow"
    script.write_text(f"#!/bin/sh\ntouch $TMPDIR/own {tmp_path}/started\nexec sleep 100\n")
    if waits_for == "runner":
        script.write_text(script.read_text().replace("$TMPDIR/own", ""))
    script.chmod(0o755)
    (tmp_path / "temporary").mkdir()
    options = ["--backend", "c"] if waits_for == "compiler" else ["--runner", script]
    with subprocess.Popen(
        [KILN, "bench", DIGITS, *options],
        env=os.environ | {"CC": script, "TMPDIR": tmp_path / "temporary"},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "started").exists():
            time.sleep(0.01)
        assert any((tmp_path / "temporary").iterdir())
        process.send_signal(number)
        assert process.wait(60) == -number
    assert list((tmp_path / "temporary").iterdir()) == []
