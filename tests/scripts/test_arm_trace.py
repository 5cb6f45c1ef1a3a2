"""The counting of bench/count, on a program whose instructions are known."""

import runpy
import subprocess
from pathlib import Path

BENCH = Path(__file__).parents[2] / "bench"
Trace = runpy.run_path(str(BENCH / "arm_trace.py"))["Trace"]

PROGRAM = """
.globl _start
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


def test_counts_are_exact_and_loops_are_found(tmp_path):
    def run(command):
        subprocess.run(command.split(), cwd=tmp_path, check=True)

    (tmp_path / "plugin.c").write_bytes((BENCH / "count_blocks.c").read_bytes())
    run("cc -shared -fPIC plugin.c -o plugin.so")
    (tmp_path / "loops.S").write_text(PROGRAM)
    traces = []
    for turns in (7, 2):
        run(f"aarch64-linux-gnu-gcc -static -nostdlib -DTURNS={turns} loops.S -o loops")
        run("qemu-aarch64 -plugin ./plugin.so,to=blocks ./loops")
        traces.append(Trace(tmp_path / "blocks"))
    longer, shorter = traces
    assert longer.total() == 4 + 7 * 33
    longer.leave_out(shorter)
    assert longer.total() == 5 * 33
    (loop,) = longer.hottest_loops()
    assert [line.split()[0] for line in loop.disassemble()] == ["fmla", "subs", "b.ne"]
    assert loop.turns == 50
    # Each multiplication waits for the one before it.
    assert loop.cycles("neoverse-v2") >= 2
