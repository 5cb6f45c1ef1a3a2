"""Checks that the sources under src/ and python/ keep to the rooms of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_FILES = 40

# What each room may include beyond itself, include/kiln and support. A name that ends in a slash
# is a folder. Nothing is inherited, and the longest name that a file is under is its room.
ROOMS = {
    "support/": "",
    "support/regex/": "re2/",
    "media/": "",
    "schemas/": "",
    "runtime/": "",
    "target/": "runtime/core/abi.h llvm/",
    "graph/": "runtime/text/routines.inc",
    "loops/": "",
    "reference/": "graph/ runtime/text/",
    "passes/": "graph/ reference/",
    "compose/": "graph/ runtime/text/regex_program.h",
    "import/common/": "graph/",
    "import/stablehlo/": "graph/ reference/ compose/ import/common/",
    "import/tensorflow/": "graph/ reference/ compose/ import/common/ google/protobuf/"
    " runtime/images/settings.h import/stablehlo/call_module.h import/stablehlo/source_op.h",
    "import/tflite/": "graph/ reference/ compose/ import/common/ tflite_wire/ flatbuffers/"
    " import/stablehlo/source_op.h",
    "import/tflite/ops/flex_ops.cpp": "import/tflite/ import/tensorflow/lone_node.h",
    "import/keras/": "graph/ reference/ compose/ import/common/ import/tensorflow/lone_node.h",
    "import/tfjs/": "import/common/ import/keras/keras_source.h"
    " import/tensorflow/tensorflow_source.h",
    "import/open/": "import/",
    "plan/ir/": "graph/ target/",
    "plan/": "graph/ target/ runtime/core/abi.h",
    "kernels/": "graph/ target/ loops/ plan/ir/ runtime/core/abi.h",
    "emit/llvm/": "target/ loops/ llvm/ llvm-c/ lld/",
    "emit/c/": "loops/",
    "emit/tflite/": "graph/ tflite_wire/ flatbuffers/",
    "library/": "runtime/ target/ graph/ loops/ reference/ plan/ kernels/ emit/llvm/ emit/c/",
    "execute/": "runtime/ target/ graph/ loops/ reference/ emit/llvm/ library/",
    "model/": "runtime/core/public.h target/ graph/ passes/ import/common/ import/open/ library/"
    " execute/",
    "tools/verify/": "runtime/core/public.h graph/ import/common/ model/",
    "tools/inspect/": "target/ graph/ reference/ passes/ import/common/ plan/ model/",
    "tools/convert/": "graph/ passes/ import/tflite/ emit/tflite/ model/",
    "tools/inputs/": "media/ import/common/",
    "tools/peak/": "target/ loops/ kernels/ execute/",
    "tools/quantize/": "graph/ import/common/ import/tflite/ emit/tflite/ model/ tools/convert/",
    "tools/tune/": "target/ graph/ import/common/ library/ execute/ model/",
    "front/": "graph/ import/common/ import/open/ import/tflite/ model/ tools/",
    "serve/": "front/access.h front/serving.h google/protobuf/ import/tensorflow/file/crc32c.h"
    " import/tensorflow/file/messages.h",
}
# These get no support but what that one header hands on.
FRONTS = {"cli/": "front/front.h serve/serve.h", "python/": "front/front.h cli/command_line.h"}
# The libraries that belong to some rooms. Any room may use the others.
CONFINED = ("llvm/", "llvm-c/", "lld/", "google/protobuf/", "flatbuffers/", "tflite_wire/", "re2/")

MAY_NAME_INSTRUCTION_SETS = ("target/", "emit/", "runtime/", "support/embedded.h")
INSTRUCTION_SET = re.compile(
    r"\bArchitecture\b|\bkLinuxOn|__(x86_64|aarch64)__|\basm\b"
    r'|"(sse|avx|amx|fma|neon|dotprod|i8mm|bf16)[a-z0-9.-]*"'
)
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def allowed_for(name: str) -> tuple[str, ...] | None:
    """Takes a path from src/, or one that starts with python/."""
    rooms = [room for room in ROOMS | FRONTS if name.startswith(room)]
    if not rooms:
        return None
    room = max(rooms, key=len)
    others = FRONTS[room] if room in FRONTS else f"support/ {ROOMS[room]}"
    return (room, "kiln/", *others.split())


def check_source(root: Path, path: Path) -> Iterator[str]:
    shown = path.relative_to(root).as_posix()
    name = shown.removeprefix("src/")
    allowed = allowed_for(name)
    if allowed is None:
        yield f"{shown}: its folder is no room; add it to scripts/check_rooms.py"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if found := INCLUDE.match(line):
            header = found[1]
            is_ours = (root / "src" / header).is_file() or ".." in header.split("/")
            if (is_ours or header.startswith(CONFINED)) and (
                ".." in header or not header.startswith(allowed)
            ):
                yield f"{shown}:{number}: {allowed[0]} may not include {header}"
        elif INSTRUCTION_SET.search(line) and not name.startswith(MAY_NAME_INSTRUCTION_SETS):
            yield f"{shown}:{number}: only target, emit and runtime name an instruction set"


def check_folders(root: Path) -> Iterator[str]:
    page = (root / "docs" / "architecture.md").read_text()
    for folder in sorted(path for path in (root / "src").rglob("*") if path.is_dir()):
        name = folder.relative_to(root / "src").as_posix()
        count = sum(path.is_file() for path in folder.iterdir())
        if count > MOST_FILES:
            yield f"src/{name}: {count} files are more than {MOST_FILES}; divide them by job"
        if count > 0 and f"\n| `{name}` |" not in page:
            yield f"src/{name}: docs/architecture.md does not give its job"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    faults = list(check_folders(root))
    for path in sorted([*(root / "src").rglob("*"), *(root / "python").rglob("*")]):
        if path.suffix in {".h", ".c", ".cpp", ".inc"}:
            faults += check_source(root, path)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
