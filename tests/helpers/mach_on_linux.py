"""Turns a Mach-O program and its libraries into assembly for Linux on the same processor.

The images stay as Apple's loader would map them. Linux's linker fills in their pointers, with a
function `apple_NAME` where there is one, and otherwise with glibc's NAME.
"""

import re
import subprocess
from pathlib import Path


def listing(path, option):
    words = ["llvm-objdump-19", "--macho", option, path]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


def segments(path):
    """The address, the size, and the place and size in the file, of each that can be read."""
    fields = r"segname (\w+)\s+vmaddr (\w+)\s+vmsize (\w+)\s+fileoff (\d+)\s+filesize (\d+)"
    found = re.findall(fields, listing(path, "--private-headers"))
    return [[int(n, 0) for n in numbers] for name, *numbers in found if name != "__PAGEZERO"]


def image_assembly(path, label, stand_ins):
    content, image = Path(path).read_bytes(), bytearray()
    base = segments(path)[0][0]
    for address, size, start, stored in segments(path):
        image = image.ljust(address - base, b"\0") + content[start:][:stored].ljust(size, b"\0")

    pointers = {}
    for address in re.findall(r"0x(\w+)\s+pointer", listing(path, "--rebase")):
        place = int(address, 16) - base
        pointers[place] = f"{label} + {int.from_bytes(image[place:][:8], 'little') - base}"
    binds = listing(path, "--bind") + listing(path, "--lazy-bind")
    for address, name in re.findall(r"0x(\w+) .* _?(\w+)$", binds, re.MULTILINE):
        pointers[int(address, 16) - base] = f"apple_{name}" if name in stand_ins else name

    Path(f"{path}.image").write_bytes(image)
    lines, done = ['.section .mach,"awx"', ".balign 16384", f"{label}:"], 0
    for place, value in [*sorted(pointers.items()), (len(image), 0)]:
        lines += [f'.incbin "{path}.image", {done}, {place - done}'] * (place > done)
        lines.append(f".quad {value}")
        done = place + 8
    for address, name in re.findall(r"0x(\w+)\s+_(\w+)", listing(path, "--exports-trie")):
        lines += [f".globl {name}", f".set {name}, {label} + {int(address, 16) - base}"]
    return lines


def to_assembly(paths, stand_ins):
    lines = [".section .note.GNU-stack"]
    for number, path in enumerate(paths):
        lines += image_assembly(path, f"image{number}", stand_ins)
    return "\n".join(lines) + "\n"
