import re

import numpy as np
import pytest

from checks import assert_close

RISCV_VECTORS = "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0"
EMULATED = [
    ("aarch64", "qemu-aarch64 -cpu cortex-a53"),
    ("aarch64+dotprod", "qemu-aarch64 -cpu cortex-a76"),
    ("aarch64+i8mm", "qemu-aarch64 -cpu max"),
    ("armv7", "qemu-arm -cpu cortex-a8"),
    ("riscv64+v", f"{RISCV_VECTORS},vlen=128"),
    ("riscv64,riscv64+v", f"{RISCV_VECTORS},vlen=512"),
    ("riscv64,riscv64+v", "qemu-riscv64"),
    ("x86-64-v2", "qemu-x86_64 -cpu Nehalem"),
    ("x86-64-v3", "qemu-x86_64 -cpu max"),
]


@pytest.mark.parametrize(("target", "runner"), EMULATED)
def test_a_network_matches_tflite_under_emulation(kiln_run, network, target, runner):
    words = ["--exact", "--target", target, "--runner", runner, "--threads", 2]
    results = kiln_run(network.path, network.feeds, *words, "--choice", "parallel=1")
    assert_close(*results.values(), network.expected)


@pytest.mark.parametrize(("target", "runner"), [("aarch64", "qemu-aarch64"), ("armv7", "qemu-arm")])
def test_a_runner_keeps_state_and_gives_open_shapes(counter_model, target, runner):
    import tensorkiln

    options = {"target": target, "runner": [runner]}
    model = tensorkiln.load(counter_model, **options)
    assert [model([1.0]), model([2.0, 3.0])] == [1, 6]
    model.reset()
    assert model([4.0]) == 4
    peek = tensorkiln.load(counter_model, signature="peek", shapes={"x": [None]}, **options)
    np.testing.assert_array_equal(peek([1.0, 2.0, 3.0]), [1, 2, 3])


@pytest.mark.parametrize(
    ("target", "runner", "reason"),
    [
        ("cortex-a76", "qemu-aarch64 -cpu cortex-a53", "lacks instructions"),
        ("aarch64+i8mm", "qemu-aarch64 -cpu cortex-a76", "lacks instructions"),
        ("armv7", "qemu-arm -cpu cortex-a9,neon=off", "lacks instructions"),
        ("riscv64+v", "qemu-riscv64", "lacks instructions"),
        ("x86-64-v3", "qemu-x86_64 -cpu Nehalem", "lacks instructions"),
        ("x86-64-v4", "qemu-x86_64 -cpu max", "lacks instructions"),
        ("host", "no-such-emulator", "cannot start 'no-such-emulator'"),
        ("host", "false", "'false' ended early with status 1"),
    ],
)
def test_refusals(kiln, networks, target, runner, reason):
    words = ["--target", target, "--runner", runner]
    assert reason in kiln("verify", networks["qint8"].path, *words, status=1).stderr


def innermost_loops(listing):
    """The text from the target of each backward branch to it, if no other branch lies between."""
    lines = re.findall(r"^ *([0-9a-f]+):\s+(.*)$", listing, re.MULTILINE)
    places = {int(address, 16): number for number, (address, _) in enumerate(lines)}
    previous = -1
    for number, (_, text) in enumerate(lines):
        if branch := re.match(r"(?:j\w+|b\.\w+|cbn?z)\s.*?0x([0-9a-f]+) <", text):
            start = places.get(int(branch[1], 16), number)
            if previous < start < number:
                yield "\n".join(text for _, text in lines[start:number])
            previous = number


@pytest.mark.parametrize(
    ("target", "kind", "instruction"),
    [
        ("aarch64", "float32", r"fmla\s+v\d+\.4s"),
        ("aarch64+dotprod", "qint8", r"sdot\s+v\d+\.4s"),
        ("neoverse-n1", "qint8", r"sdot\s+v\d+\.4s"),
        ("cortex-a53", "qint8", r"smlal2?\s.*\.h\[\d\]"),
        ("neoverse-v2", "qint8", r"smmla\s"),
        ("x86-64-v3", "float32", r"vfmadd\w+ps\s.*%ymm"),
        ("x86-64-v4", "float32", r"vfmadd\w+ps\s.*%zmm"),
        ("cascadelake", "qint8", r"vpdpbusd\s.*%zmm"),
        ("alderlake", "qint8", r"vpdpbusd\s.*%ymm"),
    ],
)
def test_inner_loops_hold_the_instruction(kiln, shell, networks, target, kind, instruction):
    kiln("compile", networks[kind].path, "-o", "libm.so", "--target", target)
    listing = shell("llvm-objdump-19", "-d", "--no-show-raw-insn", "libm.so")
    assert max(len(re.findall(instruction, loop)) for loop in innermost_loops(listing)) >= 4


def test_small_plans_for_several_levels_share_their_state(kiln_run, counter_model):
    words = ["--target", "x86-64-v2,x86-64-v3", "--optimize", "size"]
    assert kiln_run(counter_model, {"x": np.float32([2, 3])}, *words)["total"] == 5
