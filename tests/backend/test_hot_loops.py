"""The inner loops of products, as they come out of LLVM for each target."""

import itertools
import re
import subprocess

import pytest
import tensorflow as tf

import tensorkiln
from checks import random

MULTIPLIES = re.compile(r"(\{vex\}\s+)?v?(fmadd|pmaddwd|pdp)|fmla|sdot|smlal|smmla|bfmmla")
SPILLS = re.compile(r"mm\d.*\(%rsp|\(%rsp.*mm\d|\bq\d+.*\[sp")
COPIES = re.compile(r"vmov\w+\s+%.mm\d+, %.mm\d+$")
# On Arm a factor is a lane of a register, and needs no instruction to repeat it.
ARM_COPIES = re.compile(r"mov\s+v\d|dup\s+v\d+\.(4s|8h)|ld1r")
JUMP = re.compile(r"(?:j\w+|b\.\w+|b(?:ne|eq|lo|lt|ge)\w*|cbnz)\s+(?:\w+,\s+)*0x([0-9a-f]+)")


def innermost_loops(library):
    """The instructions of each loop that holds no other, in the kernels of convolutions."""
    command = ["llvm-objdump-19", "-d", "--no-show-raw-insn", library]
    for function in subprocess.check_output(command, text=True).split("\n\n"):
        if not re.match(r"\w+ <k\d+_conv", function):
            continue
        lines = re.findall(r"^ *([0-9a-f]+):\s+(.*)", function, re.MULTILINE)
        code = {int(place, 16): text for place, text in lines}
        jumps = [(int(to[1], 16), at) for at, text in code.items() if (to := JUMP.match(text))]
        loops = [(start, end) for start, end in jumps if start <= end]
        for start, end in loops:
            if not any(start <= first and last < end for first, last in loops):
                yield [text for at, text in code.items() if start <= at <= end]


@pytest.fixture(scope="module", params=["float", "int8"])
def network(request, tmp_path_factory):
    """Pointwise layers whose widths lead to tiles of several shapes."""
    widths = [40, 96, 24, 144, 32, 64]
    filters = [random(1, 1, a, b) for a, b in itertools.pairwise(widths)]

    @tf.function(input_signature=[tf.TensorSpec((1, 12, 12, widths[0]))])
    def layers(x):
        for weights in filters:
            x = tf.nn.relu(tf.nn.conv2d(x, weights, 1, "SAME"))
        return x

    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [layers.get_concrete_function()], layers
    )
    if request.param == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[random(1, 12, 12, widths[0])]]
    path = tmp_path_factory.mktemp("hot_loops") / "model.tflite"
    path.write_bytes(converter.convert())
    return path


@pytest.mark.parametrize(
    "target",
    [
        *("x86-64-v3", "znver3", "alderlake", "x86-64-v4", "cascadelake"),
        *("aarch64", "aarch64+dotprod", "aarch64+i8mm", "cortex-a53", "cortex-a76", "neoverse-v2"),
    ],
)
def test_products_keep_their_sums_in_registers(tmp_path, network, target):
    library = tmp_path / "libmodel.so"
    tensorkiln.compile(network, library, target=target)
    hot = [
        loop
        for loop in innermost_loops(library)
        if sum(map(bool, map(MULTIPLIES.match, loop))) >= 8
    ]
    assert len(hot) >= 5
    for loop in hot:
        assert not [text for text in loop if SPILLS.search(text) or COPIES.match(text)], loop
        # A loop that stores is one over shallow tiles, whose sums start as copies of the bias.
        if not any(text.startswith("st") for text in loop):
            assert not list(filter(ARM_COPIES.match, loop)), loop


@pytest.mark.parametrize(
    ("target", "multiply", "waste"),
    [
        ("armv7", r"vmla(l\.s16|\.f32).*\[\d\]", r"vorr|vdup|vmov|v(ld|st)(r|m)|\[sp"),
        ("riscv64+v", r"vwmacc\.vx|vfma(cc|dd)\.vf", r"v[ls]\dr|vmv|csrr|\(sp\)"),
    ],
)
def test_few_registers_are_enough(tmp_path, network, target, multiply, waste):
    library = tmp_path / "libmodel.so"
    tensorkiln.compile(network, library, target=target)
    loops = ["\n".join(loop) for loop in innermost_loops(library)]
    deep = [loop for loop in loops if not re.search(r"^(vst1|vse\d)", loop, re.MULTILINE)]
    hot = [loop for loop in deep if len(re.findall(multiply, loop)) >= 8]
    assert len(hot) >= 4
    for loop in hot:
        assert not re.search(waste, loop), loop


def test_arm_rounds_and_narrows_in_one_step_each(tmp_path, network):
    library = tmp_path / "libmodel.so"
    tensorkiln.compile(network, library, target="aarch64+dotprod")
    code = subprocess.check_output(["llvm-objdump-19", "-d", library], text=True)
    found = set(re.findall(r"\t(\w+)\tv\d+\.", code))
    assert {"fcvtns", "sqxtn", "sqxtn2"} <= found if "sdot" in found else "fmax" in found
    assert not found & {"frintx", "fcvtzs"}
