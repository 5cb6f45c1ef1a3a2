"""Code for several kinds of processor in one library."""

import re

import numpy as np
import pytest

from checks import assert_close, random

X86_LEVELS = "x86-64-v2,x86-64-v4,x86-64-v3"
ARM_LEVELS = "aarch64,aarch64+i8mm,aarch64+dotprod"


@pytest.mark.parametrize(
    ("targets", "runner"),
    [
        (X86_LEVELS, "qemu-x86_64 -cpu Nehalem"),
        (X86_LEVELS, "qemu-x86_64 -cpu max,-avx512f"),
        (ARM_LEVELS, "qemu-aarch64 -cpu cortex-a53"),
        (ARM_LEVELS, "qemu-aarch64 -cpu cortex-a76"),
        (ARM_LEVELS, "qemu-aarch64 -cpu max"),
    ],
)
def test_every_processor_matches_tflite(kiln_run, networks, targets, runner):
    network = networks["qint8"]
    words = ["--target", targets, "--runner", runner, "--exact", "--threads", 2]
    results = kiln_run(network.path, network.feeds, *words, "--choice", "parallel=1")
    assert_close(*results.values(), network.expected)


@pytest.mark.parametrize(("cpu", "is_fused"), [("Nehalem", 0), ("max,-fma", 0), ("max", 1)])
def test_the_best_level_is_chosen(kiln_run, tmp_path, cpu, is_fused):
    from flat_model import Model

    # Only a fused multiply-add, which starts with the third level, keeps the square's last bit.
    root = 1 + 2**-12
    model = Model(tmp_path / "square.tflite")
    x = model.feed([[1, root]], "float32")
    weights = model.constant([[-(1 + 2**-11), root]] * 32, "float32")
    model.op("FULLY_CONNECTED", x, weights, None)
    words = ["--target", X86_LEVELS, "--runner", f"qemu-x86_64 -cpu {cpu}"]
    (y,) = kiln_run(model.save(), model.feeds(), *words).values()
    np.testing.assert_array_equal(y, np.full((1, 32), is_fused * 2**-24))


def test_the_header_covers_every_level_and_equal_weights_lie_once(kiln, networks, tmp_path):
    from flat_model import Model

    def constant(path, targets, name):
        kiln("compile", path, "-o", "libm.so", "--target", targets)
        return int(re.search(rf"M_{name}_BYTES (\d+)", (tmp_path / "m.h").read_text())[1])

    path = networks["float32"].path
    arenas = [constant(path, target, "ARENA") for target in X86_LEVELS.split(",")]
    assert constant(path, X86_LEVELS, "ARENA") == max(arenas)

    table = random(1000, 64)
    model = Model(tmp_path / "table.tflite")
    model.op("GATHER", model.constant(table, "float32"), model.feed([3, 1]))
    assert constant(model.save(), X86_LEVELS, "WEIGHT") == table.nbytes
    assert (tmp_path / "libm.so").stat().st_size < 1.5 * table.nbytes


@pytest.mark.parametrize("runner", ["qemu-x86_64 -cpu max", "qemu-x86_64 -cpu Nehalem"])
def test_levels_pack_weights_alike_for_size(kiln, kiln_run, tmp_path, runner):
    from flat_model import Model

    weights = random(208, 100)
    model = Model(tmp_path / "dense.tflite")
    x = model.input(7, 100)
    model.op("FULLY_CONNECTED", x, model.constant(weights, "float32"), None)
    words = ["--target", X86_LEVELS, "--optimize", "size"]
    kiln("compile", model.save(), "-o", "libm.so", *words)
    assert f"M_WEIGHT_BYTES {weights.nbytes}\n" in (tmp_path / "m.h").read_text()
    (y,) = kiln_run(model.path, model.feeds(), *words, "--runner", runner).values()
    assert_close(y, x.feeds[0] @ weights.T)


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["--target=x86-64-v3,aarch64"], "differ in architecture"),
        (["--target=x86-64-v3,"], "unknown target ''"),
        (["--target=x86-64-v3,x86-64-v4", "--runner=qemu-x86_64 -cpu Nehalem"], "lacks instr"),
    ],
)
def test_refusals(kiln, networks, words, reason):
    assert reason in kiln("verify", networks["qint8"].path, *words, status=1).stderr
