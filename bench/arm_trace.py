"""What count_blocks.c recorded: how often each instruction ran, and the loops among them."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

WORD = 4


@dataclass
class Loop:
    """A loop with no branch but its last instruction."""

    words: list[int]
    turns: int

    @property
    def total(self) -> int:
        return len(self.words) * self.turns

    def disassemble(self) -> list[str]:
        code = " ".join(hex(byte) for word in self.words for byte in word.to_bytes(WORD, "little"))
        command = ["llvm-mc-19", "--disassemble", "-triple=aarch64", "-mattr=+all"]
        lines = subprocess.check_output(command, input=code, text=True).splitlines()
        return [line.strip() for line in lines if not line.strip().startswith(".")]

    def cycles(self, cpu: str) -> float:
        """llvm-mca's estimate for one turn, with all data in the first-level cache."""
        turns = 100
        command = ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={turns}"]
        report = subprocess.check_output(command, input="\n".join(self.disassemble()), text=True)
        return int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / turns


def branch_distance(word: int) -> int | None:
    """In instructions, for b.cond, cbz and cbnz."""
    if word & 0xFF000010 != 0x54000000 and word & 0x7E000000 != 0x34000000:
        return None
    distance = word >> 5 & 0x7FFFF
    return distance - (distance >> 18 << 19)


class Trace:
    def __init__(self, path: Path) -> None:
        self.words: dict[int, int] = {}
        self.counts: Counter[int] = Counter()
        for line in path.read_text().splitlines():
            start, count, *words = (int(field, 16) for field in line.split())
            for i, word in enumerate(words):
                self.words[start + WORD * i] = word
                self.counts[start + WORD * i] += count

    def leave_out(self, shorter: "Trace") -> None:
        """Keeps what this run did beyond a shorter run of the same program."""
        self.counts.subtract(shorter.counts)

    def total(self) -> int:
        return self.counts.total()

    def hottest_loops(self) -> list[Loop]:
        loops = []
        for end, word in self.words.items():
            distance = branch_distance(word)
            if distance is not None and distance < 0 and (turns := self.counts[end]) > 0:
                body = range(end + WORD * distance, end + WORD, WORD)
                if all(self.counts[address] == turns for address in body):
                    loops.append(Loop([self.words[address] for address in body], turns))
        return sorted(loops, key=lambda loop: -loop.total)
