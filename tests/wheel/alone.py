"""Uses the installed package where nothing else is installed. scripts/check_wheel runs this."""

import http.client
import importlib.metadata
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import tensorkiln

DEMO = Path(__file__).resolve().parents[2] / "demo"
DIGITS = DEMO / "digits.tflite"
KILN = Path(sys.prefix) / "bin" / "kiln"
PACKAGE = Path(tensorkiln.__file__).parent


def run(*words, status=0):
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def check_contents():
    installed = {package.name for package in importlib.metadata.distributions()}
    assert installed - {"pip", "setuptools"} == {"numpy", "tensorkiln"}, installed
    assert PACKAGE.is_relative_to(sys.prefix)
    assert (PACKAGE / "py.typed").exists()
    assert tensorkiln.__version__ == importlib.metadata.version("tensorkiln")
    files = importlib.metadata.files("tensorkiln")
    large = [file.name for file in files if file.locate().exists() and (file.size or 0) > 10 << 20]
    assert len(large) == 1, f"LLVM should be there once: {large}"


def check_self_contained():
    libraries = run("ldd", tensorkiln._native.__file__)
    print(libraries, end="")
    outside = {
        name
        for name, path in re.findall(r"(\S+)\.so\S* => (.*)", libraries)
        if not path.startswith(sys.prefix)
    }
    assert "libc" in outside
    assert outside <= {"libc", "libgcc_s", "libm", "libstdc++", "libz"}, outside


def check_python():
    image = np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 8, 8, 1)
    expected = tensorkiln.load(DIGITS, backend="reference")(image)
    np.testing.assert_allclose(tensorkiln.load(DIGITS)(image), expected, atol=1e-5)

    example = np.load("example.npz")
    np.testing.assert_array_equal(tensorkiln.load("saved_model")(example["x"]), example["y"])


def check_command():
    image = ["--input", DEMO / "digit.png", "--std", "255"]
    assert run(KILN, "run", DIGITS, *image, "--labels", DEMO / "labels.txt").startswith("seven ")
    run(KILN, "run", "saved_model", "--input", "absent.npy", status=1)
    run(KILN, "--no-such-option", status=2)

    run(KILN, "compile", DIGITS, "-o", "libdigits.so")
    run("clang-19", DEMO / "classify.c", "-I.", "./libdigits.so", "-lstb", "-lm", "-o", "classify")
    assert " is a 7 " in run("./classify", DEMO / "digit.png")


def check_interrupt():
    model = Path(__file__).parents[1] / "helpers" / "endless.pbtxt"
    words = [KILN, "run", model, "--bind", "step=0", "--dump-ir", "endless"]
    # A shell's background job would otherwise hand down that it ignores the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(words) as process:
        while process.poll() is None and not Path("endless").exists():
            time.sleep(0.05)
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


def check_server():
    assert "grpc" not in Path("/proc/self/maps").read_text(), "only a server loads gRPC"
    words = [KILN, "serve", DIGITS, "--port=any", "--rest_api_port=any"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while "Listening for gRPC" not in log:
                line = process.stderr.readline()
                assert line, log
                log += line
            client = http.client.HTTPConnection(re.search(r"http://(\S+)", log)[1], timeout=60)
            body = json.dumps({"instances": np.zeros((1, 8, 8, 1)).tolist()})
            client.request("POST", "/v1/models/digits:predict", body)
            assert np.shape(json.load(client.getresponse())["predictions"]) == (1, 10)
            client.close()
        finally:
            process.terminate()
        assert process.wait(60) == 0


check_contents()
if "--self-contained" in sys.argv:
    check_self_contained()
check_python()
check_command()
check_interrupt()
check_server()
print(f"tensorkiln {tensorkiln.__version__} works from {PACKAGE}")
