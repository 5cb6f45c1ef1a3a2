"""Static libraries for Cortex-M, linked by GCC and run on QEMU's boards."""

import re

import numpy as np
import pytest

from checks import assert_close
from sample_models import DIGITS, EMULATE

TARGETS = ["cortex-m0plus"] + [
    f"cortex-{core}{abi}" for core in ("m4", "m7", "m33", "m55") for abi in ("", "+softfp", "+soft")
]
LINK = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfloat-abi=hard", "-nostartfiles", "-emain"]
LINK += ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wl,--fatal-warnings", "-o", "firmware.elf"]


@pytest.mark.parametrize("target", TARGETS)
def test_firmware_matches_tflite(shell, tmp_path, network, target):
    network.write_input(tmp_path)
    report = shell(EMULATE.parent / "run", network.path, "--exact", "--target", target)
    network.check_output(tmp_path)
    assert 0 < int(re.search(r"stack +(\d+)", report)[1]) < 2048


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m4+softfp", "cortex-m4+soft"])
def test_floats_reach_the_c_library_as_it_takes_them(kiln_run, tmp_path, target):
    from flat_model import Model

    model = Model(tmp_path / "angles.tflite")
    x = model.feed(np.float32([0.5, -2.5, 3e9, 7.25]), "float32")
    model.op("ATAN2", model.op("SIN", x), model.op("FLOOR", x))
    (expected,) = model.run_tflite()
    words = ["--target", target, "--runner", f"{EMULATE} {target}"]
    assert_close(*kiln_run(model.save(), model.feeds(), *words).values(), *expected.values())


def test_helium_scales_integers_by_any_power_of_two(kiln_run, tmp_path):
    """Each sum needs the number in a register, which the conversion holds as its count of bits."""
    from flat_model import Model

    model = Model(tmp_path / "scales.tflite")
    for bits in (4, 8, 24):
        x = model.op("ADD", model.feed(np.arange(8), "int32"), model.constant(bits, "int32"))
        model.op("MUL", model.op("CAST", x, out="float32"), model.constant(2.0**-bits, "float32"))
    (expected,) = model.run_tflite()
    words = ["--target", "cortex-m55", "--runner", f"{EMULATE} cortex-m55"]
    for name, result in kiln_run(model.save(), model.feeds(), *words).items():
        np.testing.assert_array_equal(result, expected[name])


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_comparisons_with_nan(kiln_run, tmp_path, target):
    from differential import trace

    def function(x):
        import tensorflow as tf

        signs = [tf.cast(each, tf.float32) for each in (x < 0, x <= 0, x > 0, x < 2, x <= x[1])]
        return tf.stack([*signs, tf.minimum(x, x[::-1]), tf.maximum(x, 0), tf.minimum(x, 2)])

    x = np.float32([np.nan, 1, -1, 0, 3, np.nan, 2, -2])
    path = trace(function, x).save(tmp_path / "m.pb")
    words = ["--target", target, "--runner", f"{EMULATE} {target}"]
    signs = [x < 0, x <= 0, x > 0, x < 2, x <= x[1]]
    expected = [*signs, np.minimum(x, x[::-1]), np.maximum(x, 0), np.minimum(x, 2)]
    np.testing.assert_array_equal(*kiln_run(path, {"x0": x}, *words).values(), np.float32(expected))


def test_state_lasts_from_run_to_run(counter_model):
    import tensorkiln

    options = {"target": "cortex-m0plus", "runner": [str(EMULATE), "cortex-m0plus"]}
    model = tensorkiln.load(counter_model, shapes={"x": ["n:4"]}, **options)
    assert [model([1.0]), model([2.0, 3.0])] == [1, 6]
    model.reset()
    assert model([4.0]) == 4


def test_a_library_needs_no_heap_and_no_system(kiln, shell, networks):
    kiln("compile", networks["qint8"].path, "-o", "libm.a", "--exact", "--target", "cortex-m4")
    needed = set(re.findall(r" U (\S+)", shell("arm-none-eabi-nm", "libm.a")))
    helpers = {name for name in needed if re.fullmatch(r"__aeabi_(?!unwind)\w+", name)}
    assert needed - helpers <= {"memcpy", "memset", "m_static_arena"}


def test_two_models_link_and_each_may_leave_out_its_static_arena(kiln, shell, tmp_path, networks):
    kiln("compile", networks["float32"].path, "-o", "libone.a", "--target", "cortex-m4")
    kiln("compile", DIGITS, "-o", "libtwo.a", "--target", "cortex-m4", "--no-heap")
    (tmp_path / "other.cpp").write_text('#include "one.h"\n#include "two.h"\n')
    (tmp_path / "main.c").write_text("""#include "one.h"
#include "two.h"
int main(void) {
  one_session* one;
  two_session* two;
  return one_create(NULL, &one) != ONE_OK || two_create(NULL, &two) != TWO_OK;
}
""")

    def zeroed_bytes(*macros):
        shell(*LINK, *macros, "main.c", "other.cpp", "libone.a", "libtwo.a", "-lm")
        return int(re.search(r"\.bss +(\d+)", shell("arm-none-eabi-size", "-A", "firmware.elf"))[1])

    arena = int(re.search(r"ONE_ARENA_BYTES (\d+)", (tmp_path / "one.h").read_text())[1])
    assert 0 <= zeroed_bytes() - zeroed_bytes("-DONE_NO_STATIC_ARENA") - arena < 32


def test_the_static_arena_serves_one_session_at_a_time(kiln, shell, tmp_path):
    kiln("compile", DIGITS, "-o", "libm.a", "--target", "cortex-m4", "--no-heap")
    (tmp_path / "main.c").write_text("""#include "m.h"
int main(void) {
  m_session *first, *second;
  if (m_create(NULL, &first) != M_OK || m_create(NULL, &second) != M_OUT_OF_MEMORY) return 1;
  m_destroy(first);
  return m_create(NULL, &second) != M_OK;
}
""")
    shell(*LINK[:3], "-c", "main.c")
    shell("arm-none-eabi-ar", "r", "libm.a", "main.o")
    shell(EMULATE, "cortex-m4", "libm.a")


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("cortex-m4", "smlad"), ("cortex-m55", "vmlava.s8"), ("cortex-m0plus", "muls")],
)
def test_the_loop_of_a_product_stays_in_registers(kiln, shell, tmp_path, target, instruction):
    from flat_model import Model, layer_operands

    model = Model(tmp_path / "dense.tflite")
    x = model.input(8, 256, kind="qint8")
    weights, bias, out = layer_operands(model, x, (16, 256), 0, False)
    model.op("FULLY_CONNECTED", x, weights, bias, out=out)
    kiln("compile", model.save(), "-o", "libm.a", "--exact", "--target", target)
    kernel = re.search(r"<m\.k0_.*?\n\n", shell("llvm-objdump-19", "-d", "libm.a"), re.DOTALL)[0]
    stretches = re.split(r"\t(?:b[a-z]{2}(?:\.w)?|le|dls)\t", kernel)
    loop = max(stretches, key=lambda text: text.count(instruction))
    products = loop[loop.index(instruction) : loop.rindex(instruction)]
    assert loop.count(instruction) >= 8
    assert products.count("[sp") <= 1


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["-o", "libm.so", "--target", "cortex-m4"], "-o libm.a"),
        (["-o", "libm.a", "--target", "cortex-m3"], "cortex-m0plus runs on every Cortex-M"),
        (["-o", "libm.a", "--target", "cortex-m0plus+softfp"], "unknown target"),
        (["-o", "libm.a", "--target", "cortex-m4,cortex-m55"], "a library of its own"),
        (["-o", "libm.a", "--target", "cortex-m4", "--max-arena", "100"], "the limit is 100"),
    ],
)
def test_refusals(kiln, networks, words, reason):
    assert reason in kiln("compile", networks["qint8"].path, *words, status=1).stderr


def test_a_model_that_needs_a_heap_is_refused(kiln, dense_model):
    words = ["compile", dense_model, "-o", "libm.a", "--target", "cortex-m4"]
    reason = kiln(*words, status=1).stderr
    assert "needs a heap" in reason
    kiln(*words, *re.search(r"as with (.*)", reason)[1].replace("'", "").split())


def test_code_for_a_board_needs_a_runner(kiln, networks):
    reason = kiln("verify", networks["qint8"].path, "--target", "cortex-m4", status=1).stderr
    assert "--runner" in reason
