"""The counting of bench/count, on a program whose instructions are known."""

import runpy
import subprocess
from pathlib import Path

import pytest

BENCH = Path(__file__).parents[2] / "bench"
arm_trace = runpy.run_path(str(BENCH / "arm_trace.py"))

A64 = """
_start: mov x1, TURNS
outer:  mov x2, 10
inner:  fmla v0.4s, v1.4s, v2.s[1]
        subs x2, x2, 1
        b.ne inner
        sub x1, x1, 1
        cbnz x1, outer
        mov x0, 0
        mov x8, 93
        svc 0
"""
A32 = """
_start: mov r1, #TURNS
outer:  mov r2, #10
inner:  vmla.f32 q8, q9, d0[1]
        subs r2, r2, #1
        bne inner
        subs r1, r1, #1
        bne outer
        mov r0, #0
        mov r7, #1
        svc 0
"""
# A branch on a2 takes two bytes, and one on t1 takes four.
RV64 = """
_start: li OUTER, TURNS
outer:  li INNER, 10
inner:  fmadd.s f0, f1, f2, f0
        addi INNER, INNER, -1
        bnez INNER, inner
        addi OUTER, OUTER, -1
        bnez OUTER, outer
        li a0, 0
        li a7, 93
        ecall
"""


@pytest.mark.parametrize(
    ("name", "program", "flags", "cpu", "mnemonics"),
    [
        ("A64", A64, "", "neoverse-v2", "fmla subs b.ne"),
        ("A32", A32, "-mfpu=neon -mfloat-abi=hard", "cortex-a57", "vmla.f32 subs bne"),
        ("RV64", RV64, "-DINNER=a2 -DOUTER=t1", "sifive-u74", "fmadd.s addi bnez"),
        ("RV64", RV64, "-DINNER=t1 -DOUTER=a2", "sifive-u74", "fmadd.s addi bnez"),
    ],
    ids=["A64", "A32", "RV64 short", "RV64 long"],
)
def test_counts_are_exact_and_loops_are_found(tmp_path, name, program, flags, cpu, mnemonics):
    instructions = arm_trace[name]
    compiler = f"clang-19 --target={instructions.triple}-linux-gnu -fuse-ld=lld {flags}"

    def run(command):
        subprocess.run(command.split(), cwd=tmp_path, check=True)

    (tmp_path / "plugin.c").write_bytes((BENCH / "count_blocks.c").read_bytes())
    run("cc -shared -fPIC plugin.c -o plugin.so")
    (tmp_path / "loops.S").write_text(".globl _start" + program)
    traces = []
    for turns in (7, 2):
        run(f"{compiler} -static -nostdlib -DTURNS={turns} loops.S -o loops")
        run(f"{instructions.emulator} -plugin ./plugin.so,to=blocks ./loops")
        traces.append(arm_trace["Trace"](tmp_path / "blocks", instructions))
    longer, shorter = traces
    assert longer.total() == 4 + 7 * 33
    longer.leave_out(shorter)
    assert longer.total() == 5 * 33
    (loop,) = longer.hottest_loops()
    assert [line.split()[0] for line in loop.disassemble()] == mnemonics.split()
    assert loop.turns == 50
    # Each multiplication waits for the one before it.
    assert loop.cycles(cpu) >= 2
