"""Libraries for macOS and iOS. They are linked with Apple's headers and stubs, which the package
ziglang carries, and their code runs on Linux, over a stand-in for libSystem."""

import hashlib
import importlib.util
import os
import platform
import re
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import tensorkiln
from mach_on_linux import listing, segments, to_assembly
from sample_models import DEMO, DIGITS

HERE = Path(__file__).parent
ZIG = Path(importlib.util.find_spec("ziglang").origin).parent / "lib" / "libc"
HEADERS = ["-nostdlibinc", "-isystem", ZIG / "include" / "any-macos-any"]
# A target of each platform, with its architecture, system and oldest version.
PLATFORMS = {
    "macos": ("arm64", "macos", "12.0"),
    "macos:x86-64-v2": ("x86_64", "macos", "12.0"),
    "ios": ("arm64", "ios", "15.0"),
}
DOT, MATRIX = "hw.optional.arm.FEAT_DotProd", "hw.optional.arm.FEAT_I8MM"


def clang(target):
    return ["clang-19", "--target={}-apple-{}{}".format(*PLATFORMS[target]), *HEADERS, "-Werror"]


@pytest.fixture
def build(shell, tmp_path):
    """Links a program for Apple's system, and gives the command that runs it here."""

    def run(target, source, *libraries):
        architecture, system, version = PLATFORMS[target]
        if architecture != "arm64" and platform.machine() != architecture:
            pytest.skip("there is no C compiler for that processor")
        # The package has stubs only for macOS.
        stubs = (ZIG / "darwin" / "libSystem.tbd").read_text()
        (tmp_path / "libSystem.tbd").write_text(stubs.replace("arm64-macos", f"arm64-{system}"))
        shell(*clang(target), "-I.", "-fno-stack-protector", "-c", source, "-o", "main.o")
        words = ["-arch", architecture, "-platform_version", system, version, version]
        words += ["-fatal_warnings", "-dead_strip", "-no_fixup_chains"]
        shell("ld64.lld-19", *words, "main.o", *libraries, "libSystem.tbd", "-o", "main")

        gcc = "aarch64-linux-gnu-gcc" if architecture == "arm64" else "gcc"
        shell(gcc, "-c", HERE / "lib_system.c")
        stand_ins = re.findall(r"apple_(\w+)", shell("llvm-nm-19", "lib_system.o"))
        images = ["main", *(name for name in libraries if name.endswith(".dylib"))]
        assembly = to_assembly([tmp_path / name for name in images], stand_ins)
        (tmp_path / "images.s").write_text(assembly)
        shell(gcc, "images.s", "lib_system.o", "-lm")
        is_arm = architecture == "arm64"
        return [*(["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"] * is_arm), "./a.out"]

    return run


@pytest.fixture(autouse=True)
def features(monkeypatch):
    monkeypatch.setenv("FEATURES", f"{DOT} {MATRIX}")


@pytest.mark.parametrize("target", PLATFORMS)
@pytest.mark.parametrize("file", ["libmodel.dylib", "libmodel.a"])
def test_a_network_matches_tflite(kiln, build, shell, tmp_path, network, target, file):
    kiln("compile", network.path, "-o", file, "--target", target, "--exact", "--choice=parallel=1")
    network.write_input(tmp_path)
    shell(*build(target, HERE / "rerun.c", file))
    network.check_output(tmp_path)
    if target != "macos:x86-64-v2":
        assert not re.search(r"\b[wx]18\b", shell("llvm-objdump-19", "-d", file))


@pytest.mark.parametrize("target", ["macos", "macos:x86-64-v2"])
def test_the_functions_of_the_c_library(kiln, build, shell, tmp_path, libm_model, target):
    level = target.replace("x86-64-v2", "x86-64")
    kiln("compile", libm_model.path, "-o", "libmodel.dylib", "--target", level)
    libm_model.write_input(tmp_path)
    shell(*build(target, HERE / "rerun.c", "libmodel.dylib"))
    libm_model.check_output(tmp_path)


@pytest.mark.parametrize("target", PLATFORMS)
def test_numbers_as_text(kiln, build, shell, number_model, target):
    path, words, answers = number_model
    kiln("compile", path, "-o", "libmodel.dylib", "--target", target)
    assert shell(*build(target, HERE / "echo.c", "libmodel.dylib"), *words).split() == answers


def test_the_level_is_what_the_system_reports(kiln, build, tmp_path, networks):
    network, levels = networks["qint8"], "ios:aarch64+dotprod,aarch64+i8mm"
    kiln("compile", network.path, "-o", "libmodel.dylib", "--exact", "--target", levels)
    network.write_input(tmp_path)
    qemu, *rest = build("ios", HERE / "rerun.c", "libmodel.dylib")

    def status(cpu, features):
        variables = {**os.environ, "FEATURES": features}
        words = ["prlimit", "--core=0", qemu, "-cpu", cpu, *rest]
        return subprocess.run(words, cwd=tmp_path, env=variables, timeout=300).returncode

    assert status("max", "") == 3  # MODEL_UNSUPPORTED_CPU
    assert status("cortex-a76", DOT) == 0
    network.check_output(tmp_path)
    assert status("cortex-a76", f"{DOT} {MATRIX}") == -signal.SIGILL


@pytest.mark.parametrize("target", PLATFORMS)
def test_two_static_libraries_link_into_one_program(build, shell, two_models, target):
    shell(*build(target, *two_models("lib{}.a", target)))


@pytest.mark.parametrize("target", PLATFORMS)
def test_what_a_dylib_needs_and_shows(kiln, shell, tmp_path, target):
    architecture, system, version = PLATFORMS[target]
    path = tmp_path / "libdigits.dylib"
    kiln("compile", DIGITS, "-o", path, "--target", target)
    headers = listing(path, "--private-headers")
    assert re.search(rf"{architecture.upper()} +ALL .* DYLIB .* NOUNDEFS .*TWOLEVEL", headers)
    assert re.search(rf"platform {system}\s+sdk {version}\s+minos {version}\s", headers)
    assert re.findall(r"LC_(\w+)_DYLIB\s+cmdsize \d+\s+name (\S+)", headers) == [
        ("ID", "@rpath/libdigits.dylib"),
        ("LOAD", "/usr/lib/libSystem.B.dylib"),
    ]
    declared = re.findall(r" (digits_\w+)\([^*]", (tmp_path / "digits.h").read_text())
    exported = re.findall(r"  _(\S+)", listing(path, "--exports-trie"))
    assert set(exported) == {*declared, "digits_describe"}

    page = 16384 if architecture == "arm64" else 4096
    assert all(address % page == start % page == 0 for address, _, start, _ in segments(path))
    assert int(re.search(r"(\w+) s _digits\.data\n", shell("llvm-nm-19", path))[1], 16) % 64 == 0

    # The signature's directory holds a hash of each page before it.
    content = path.read_bytes()
    start = int(re.search(r"LC_CODE_SIGNATURE\s+cmdsize \d+\s+dataoff (\d+)", headers)[1])
    pages = [content[place : min(place + 4096, start)] for place in range(0, start, 4096)]
    assert struct.unpack_from(">I", content, start) == (0xFADE0CC0,)
    assert b"".join(hashlib.sha256(page).digest() for page in pages) in content[start:]

    tensorkiln.compile(DIGITS, path, target=target)
    assert path.read_bytes() == content


@pytest.mark.parametrize("target", PLATFORMS)
def test_the_runtime_agrees_with_apples_headers(shell, tmp_path, target):
    source = (DEMO.parent / "src/runtime/os/apple.c").read_text()
    functions = re.findall(r"^\w+ (?!kiln_)(\w+)\(.*\);$", source, re.MULTILINE)
    assert "pthread_cond_wait" in functions
    faults = " | ".join(f"1 << SIG{name}" for name in ["ILL", "TRAP", "FPE", "BUS", "SEGV", "SYS"])
    facts = [
        "sizeof(struct mutex) == sizeof(pthread_mutex_t)",
        "sizeof(struct condition) == sizeof(pthread_cond_t)",
        "sizeof(uint32_t) == sizeof(sigset_t) && sizeof(uintptr_t) == sizeof(pthread_t)",
        "(int)UPTIME_CLOCK == (int)CLOCK_UPTIME_RAW",
        "BLOCK_SIGNALS == SIG_BLOCK && SET_SIGNAL_MASK == SIG_SETMASK",
        f"FAULTS == ({faults}) && sigmask(SIGILL) == 1 << (SIGILL - 1)",
    ]
    headers = ["pthread.h", "sched.h", "signal.h", "stdlib.h", "sys/sysctl.h", "time.h", "unistd.h"]
    lines = [f"#include <{header}>" for header in headers]
    # Each is public, and as old as the oldest system that a library is for.
    lines += [f"void* use_{name} = {name};\n#define {name} our_{name}" for name in functions]
    lines += ['#include "runtime/os/apple.c"', *(f'_Static_assert({f}, "");' for f in facts)]
    (tmp_path / "facts.c").write_text("\n".join(lines))
    shell(*clang(target), "-Wunguarded-availability", f"-I{DEMO.parent}/src", "-c", "facts.c")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("compile -o libm.so --target ios", "as in -o libm.a or -o libm.dylib"),
        ("compile -o libm.dylib --target windows", "cannot hold code for the target 'windows'"),
        ("compile -o libm.a --target ios:x86-64-v3", "no libraries for ios on the processor"),
        ("verify --target macos", "cannot run code for the target 'macos'"),
        ("verify --target ios --runner qemu-aarch64", "cannot run code for the target 'ios'"),
    ],
)
def test_refusals(kiln, words, reason):
    assert reason in kiln(*words.split(), DIGITS, status=1).stderr
