"""What count_blocks.c recorded: how often each instruction ran, and the loops among them."""

import re
import subprocess
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


def signed_field(word: int, *places: range) -> int:
    """The number whose bits, from the lowest up, lie at these places."""
    bits = [word >> place & 1 for part in places for place in part]
    return sum(bit << i for i, bit in enumerate(bits)) - (bits[-1] << len(bits))


def a64_branch(word: int) -> int | None:
    """For b.cond, cbz and cbnz."""
    if word & 0xFF000010 != 0x54000000 and word & 0x7E000000 != 0x34000000:
        return None
    return 4 * signed_field(word, range(5, 24))


def a32_branch(word: int) -> int | None:
    if word & 0x0F000000 != 0x0A000000 or word >> 28 >= 0xE:
        return None
    return 4 * signed_field(word, range(24)) + 8


def thumb_branch(word: int) -> int | None:
    """For the short and the long b.cond, and Helium's le."""
    word = word if word <= 0xFFFF else (word & 0xFFFF) << 16 | word >> 16
    if word >> 12 == 0xD and word >> 8 < 0xDE:
        return 2 * signed_field(word, range(8)) + 4
    if word & 0xFFEFF001 == 0xF00FC001:
        return 4 - 2 * ((word & 0x7FE) | (word >> 11 & 1))
    if word & 0xF800D000 == 0xF0008000 and word >> 22 & 0xF < 0xE:
        places = range(11), range(16, 22), range(13, 14), range(11, 12), range(26, 27)
        return 2 * signed_field(word, *places) + 4
    return None


def riscv_branch(word: int) -> int | None:
    if word & 0x7F == 0x63:
        return 2 * signed_field(word, range(8, 12), range(25, 31), range(7, 8), range(31, 32))
    if word & 0xC003 == 0xC001:
        places = range(3, 5), range(10, 12), range(2, 3), range(5, 7), range(12, 13)
        return 2 * signed_field(word, *places)
    return None


class InstructionSet(NamedTuple):
    emulator: str
    # LLVM's names.
    triple: str
    features: str
    # How many bytes away an instruction leads, if it is a conditional branch.
    branch_distance: Callable[[int], int | None]


A64 = InstructionSet("qemu-aarch64", "aarch64", "+all", a64_branch)
A32 = InstructionSet("qemu-arm", "armv7a", "+neon", a32_branch)
THUMB = InstructionSet(
    str(Path(__file__).resolve().parents[1] / "examples/cortex-m4/emulate"),
    "thumbv8.1m.main",
    "+dsp,+mve.fp",
    thumb_branch,
)
RV64 = InstructionSet("qemu-riscv64", "riscv64", "+m,+d,+c,+v", riscv_branch)


@dataclass
class Loop:
    """A loop with no branch but its last instruction."""

    instructions: InstructionSet
    words: list[bytes]
    turns: int

    @property
    def total(self) -> int:
        return len(self.words) * self.turns

    def disassemble(self) -> list[str]:
        code = " ".join(hex(byte) for word in self.words for byte in word)
        command = ["llvm-mc-19", "--disassemble", f"-triple={self.instructions.triple}"]
        command.append(f"-mattr={self.instructions.features}")
        lines = subprocess.check_output(command, input=code, text=True).splitlines()
        return [line.strip() for line in lines if not line.strip().startswith(".")]

    def cycles(self, cpu: str) -> float:
        """llvm-mca's estimate for one turn, with all data in the first-level cache."""
        turns = 100
        command = ["llvm-mca-19", f"-mtriple={self.instructions.triple}", f"-mcpu={cpu}"]
        command.append(f"-iterations={turns}")
        # Helium's end of a loop takes no time, and has no model.
        lines = [line for line in self.disassemble() if line.split()[0] != "le"]
        report = subprocess.check_output(command, input="\n".join(lines), text=True)
        return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / turns


class Trace:
    def __init__(self, path: Path, instructions: InstructionSet) -> None:
        self.instructions = instructions
        self.words: dict[int, bytes] = {}
        self.counts: Counter[int] = Counter()
        for line in path.read_text().splitlines():
            start, count, *words = line.split()
            address = int(start, 16)
            for word in words:
                self.words[address] = bytes.fromhex(word)[::-1]
                self.counts[address] += int(count, 16)
                address += len(word) // 2

    def leave_out(self, shorter: "Trace") -> None:
        """Keeps what this run did beyond a shorter run of the same program."""
        self.counts.subtract(shorter.counts)

    def total(self) -> int:
        return self.counts.total()

    def hottest_loops(self) -> list[Loop]:
        loops = []
        for end, word in self.words.items():
            distance = self.instructions.branch_distance(int.from_bytes(word, "little"))
            if distance is None or distance >= 0 or (turns := self.counts[end]) <= 0:
                continue
            address, body = end + distance, []
            while address < end and self.counts[address] == turns:
                body.append(self.words[address])
                address += len(body[-1])
            if address == end:
                loops.append(Loop(self.instructions, [*body, word], turns))
        return sorted(loops, key=lambda loop: -loop.total)
