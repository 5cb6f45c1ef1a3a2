"""Libraries for ARMv7, RISC-V, musl and Android."""

import platform
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, strings
from differential import trace
from sample_models import DIGITS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="musl runs natively here")

HERE = Path(__file__).parent
RUNNERS = {
    "armv7": "qemu-arm -cpu cortex-a8",
    "riscv64+v": "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0",
    "musl": "env",
}
TRIPLES = {"armv7": "arm-linux-gnueabihf", "riscv64+v": "riscv64-linux-gnu"}
ANDROID = ["android", "android:armv7", "android:x86-64-v2"]
# Bionic's libc.map.txt and libm.map.txt give each of these to every architecture at API level 23.
BIONIC = """clock_gettime free getauxval getpid madvise memalign memcmp memcpy memset pthread_create
pthread_join pthread_sigmask sched_yield snprintf strtod strtof syscall"""
BIONIC_MATH = """acos acosh asin asinh atan atan2 atanh cos cosh erf erfc expm1 fmod lgamma log1p
pow sin sinh tan tanh"""


@pytest.fixture
def run_on(kiln_run):
    def run(target, path, feeds, *words):
        return kiln_run(path, feeds, "--target", target, "--runner", RUNNERS[target], *words)

    return run


@pytest.fixture
def assert_identical(run_on, tmp_path):
    """Compares a function's results on a target with TensorFlow's, bit for bit but for NaN."""

    def check(target, function, *arrays):
        traced = trace(function, *arrays)
        feeds = dict(zip(traced.inputs, arrays, strict=True))
        words = [f"--output={name}" for name in traced.outputs]
        results = run_on(target, traced.save(tmp_path / "m.pb"), feeds, *words)
        expected = tf.nest.flatten(traced.concrete(*map(tf.constant, arrays)))
        for name, wanted in zip(traced.outputs, expected, strict=True):
            np.testing.assert_array_equal(results[name], wanted.numpy(), name, strict=True)
            assert (np.signbit(results[name]) == np.signbit(wanted))[wanted == wanted].all(), name

    return check


@pytest.mark.parametrize("file", ["libmodel.so", "libmodel.a"])
@pytest.mark.parametrize("target", TRIPLES)
def test_the_c_interface(kiln, shell, networks, tmp_path, target, file):
    network = networks["qint8"]
    kiln("compile", network.path, "-o", file, "--exact", "--target", target, "--choice=parallel=1")
    compiler = ["clang-19", f"--target={TRIPLES[target]}", "-fuse-ld=lld"]
    shell(*compiler, "-I.", HERE / "exercise.c", f"./{file}", "-lm")
    network.write_input(tmp_path)
    emulator = [*RUNNERS[target].split(), "-L", f"/usr/{TRIPLES[target]}"]
    for trial in ("guards", "allocator", "parallel_for"):
        shell(*emulator, "./a.out", trial)
    assert f"extent {-(2**63)} along axis 1" in shell(*emulator, "./a.out", "mistakes")
    network.check_output(tmp_path)


@pytest.mark.parametrize("words", [["libmodel.so"], ["libmodel.a", "-static"]], ids=" ".join)
def test_a_program_for_musl(kiln, shell, network, tmp_path, words):
    kiln("compile", network.path, "-o", words[0], "--exact", "--target=musl", "--choice=parallel=1")
    shell("musl-gcc", "-I.", HERE / "rerun.c", f"./{words[0]}", *words[1:])
    network.write_input(tmp_path)
    shell("./a.out")
    network.check_output(tmp_path)


@pytest.mark.parametrize("target", RUNNERS)
def test_the_c_library_has_all_that_kernels_call(run_on, libm_model, target):
    assert_close(*run_on(target, libm_model.path, libm_model.feeds).values(), libm_model.expected)


@pytest.mark.parametrize("target", RUNNERS)
def test_strings(number_model, target):
    path, words, answers = number_model
    model = tensorkiln.load(path, target=target, runner=RUNNERS[target].split())
    assert [model(strings([word]))[0].decode() for word in words] == answers


def edges(dtype):
    """Whole numbers beside each power of two, and a few between."""
    limits = np.iinfo(dtype)
    near = {sign * (2**bit + i) for bit in range(65) for i in (-1, 0, 1) for sign in (1, -1)}
    # A float32 would round these the wrong way if they were first rounded to a float64.
    near |= {sign * (2**bit + 2 ** (bit - 24) + 1) for bit in range(54, 64) for sign in (1, -1)}
    near |= {7**power for power in range(23)}
    return np.array(sorted(x for x in near if limits.min <= x <= limits.max), dtype)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_armv7_divides_and_converts_without_the_compilers_library(assert_identical, dtype):
    x = edges(dtype)
    divisors = x[(x != 0) & (x + 1 != 0)]
    reals = np.float64(x[abs(np.float64(x)) < np.iinfo(dtype).max * 0.9]) * 1.0625

    def function(a, b, real):
        results = [tf.truncatediv(a[:, None], b), a[:, None] % b]
        results += [tf.cast(a, tf.float32), tf.cast(a, tf.float64), tf.cast(real, dtype)]
        return [*results, tf.cast(tf.cast(real, tf.float32), dtype)]

    assert_identical("armv7", function, x, divisors, reals)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("target", TRIPLES)
def test_roundings_that_take_several_instructions(assert_identical, target, dtype):
    whole = 1 / np.finfo(dtype).eps
    sizes = [0, 0.3, 0.5, 0.7, 1, 1.5, 2.5, whole - 0.5, whole + 1, 2 * whole - 1, 1e30, np.inf]
    x = np.array([np.nan, *sizes, *(-np.array(sizes))], dtype)
    small = np.array([-(2**31), 2**31 - 128, *sizes[:7], *(-np.array(sizes[:7]))], dtype)

    def function(x, ones, small):
        results = [tf.floor(x), tf.math.ceil(x), tf.math.rint(x), tf.truncatediv(x, ones)]
        return [*results, tf.cast(small, tf.int32), tf.cast(small, tf.int64)]

    assert_identical(target, function, x, np.ones_like(x), small)


def test_words_that_are_made_of_unaligned_bytes_are_copied_first(kiln, tmp_path):
    # QEMU would load them from anywhere, but a real RISC-V need not.
    def words(x):
        return tf.bitcast(tf.reshape(x[1:], (16, 4)), tf.int32) + 1

    path = trace(words, np.zeros(65, np.uint8)).save(tmp_path / "m.pb")
    for target, kernels in [("armv7", 1), ("riscv64+v", 2)]:
        kiln("compile", path, "-o", "libm.so", "--target", target, "--dump-ir", "ir")
        assert (tmp_path / "ir/3-plan.txt").read_text().count(" -> ") == kernels


@pytest.mark.parametrize("target", ANDROID)
def test_android_files(kiln, shell, networks, target):
    kiln("compile", networks["qint8"].path, "-o", "libmy-net.so", "--target", target)
    listing = shell("llvm-readelf-19", "--wide", "-dl", "libmy-net.so")
    assert re.findall(r"Shared library: \[(.*)\]", listing) == ["libm.so", "libc.so"]
    assert "Library soname: [libmy-net.so]" in listing
    assert "TEXTREL" not in listing
    segment = r"^ +(\w+) +0x(\w+) 0x(\w+) \w+ \w+ 0x(\w+) (...) 0x(\w+)$"
    segments = re.findall(segment, listing, re.MULTILINE)
    assert {"LOAD", "GNU_RELRO", "GNU_STACK"} <= {kind for kind, *_ in segments}
    for kind, *numbers, flags, alignment in segments:
        offset, address, size = (int(number, 16) for number in numbers)
        assert "WE" not in flags
        assert kind != "LOAD" or (alignment, (address - offset) % 16384) == ("4000", 0)
        assert kind != "GNU_RELRO" or (address + size) % 16384 == 0
    # The system keeps this register for itself.
    code = shell("llvm-objdump-19", "-d", "--no-show-raw-insn", "libmy-net.so")
    assert not re.search(r"\b[xw]18\b", code)
    assert "VFP registers" not in shell("readelf", "-A", "libmy-net.so")


@pytest.mark.parametrize("target", ["android:aarch64", *ANDROID[1:]])
def test_android_has_every_symbol(kiln, shell, libm_model, number_model, target):
    known = {*BIONIC.split(), *(name + end for name in BIONIC_MATH.split() for end in ("", "f"))}
    for path in (libm_model.path, number_model[0]):
        kiln("compile", path, "-o", "libm1.so", "--target", target)
        needed = set(shell("llvm-nm-19", "-Du", "-j", "libm1.so").split())
        assert "memalign" in needed
        assert needed - known == set()


@pytest.mark.parametrize(
    ("target", "emulator", "loader"),
    [
        ("android:aarch64", "qemu-aarch64", "/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1"),
        ("android:armv7", "qemu-arm", "/usr/arm-linux-gnueabi/lib/ld-linux.so.3"),
        ("android:x86-64-v2", "env", "/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"),
    ],
)
def test_android_code_runs_on_glibc(kiln_run, libm_model, tmp_path, target, emulator, loader):
    """Bionic is not at hand. Debian's glibc for the same calling convention takes its names."""
    for name, version in [("libc.so", 6), ("libm.so", 6), ("libdl.so", 2)]:
        (tmp_path / name).symlink_to(Path(loader).with_name(f"{name}.{version}"))
    runner = f"{emulator} {loader} --library-path {tmp_path}:{Path(loader).parent}"
    words = ["--target", target, "--runner", runner, "--threads=2", "--choice=parallel=1"]
    results = kiln_run(libm_model.path, libm_model.feeds, *words)
    assert_close(*results.values(), libm_model.expected)


@pytest.mark.parametrize("target", RUNNERS)
def test_the_hint_gives_a_runner_that_works(kiln, target):
    message = kiln("verify", DIGITS, "--target", target, status=1).stderr
    kiln("verify", DIGITS, "--target", target, *shlex.split(message.rpartition("as in")[2]))


@pytest.mark.parametrize(
    ("function", "target", "reason"),
    [
        (lambda x: x[:, None] * x, "armv7", "reaches 2 GB of memory"),
        (lambda x: x, "android:riscv64", "no libraries for android on the processor 'riscv64'"),
        (tf.io.decode_png, "musl", "and not for x86_64-linux-musl"),
    ],
)
def test_refusals(kiln, tmp_path, function, target, reason):
    x = strings("") if function is tf.io.decode_png else np.zeros(24000, np.float32)
    path = trace(function, x).save(tmp_path / "m.pb")
    assert reason in kiln("compile", path, "-o", "libm.so", "--target", target, status=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["m.pb"]
