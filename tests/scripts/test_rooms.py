"""scripts/check_rooms.py, on copies of the sources that each break one rule."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def tree(tmp_path):
    for folder in ("src", "python", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def faults_of(tree):
    command = [sys.executable, ROOT / "scripts" / "check_rooms.py", tree]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == (1 if done.stdout else 0), done.stderr
    return done.stdout.splitlines()


def test_the_sources_keep_to_their_rooms():
    assert faults_of(ROOT) == []


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("src/graph/graph.cpp", '"plan/ir/plan.h"'),
        ("src/graph/graph.cpp", "<plan/ir/plan.h>"),
        ("src/graph/graph.cpp", '"../plan/ir/plan.h"'),
        ("src/graph/graph.cpp", '"graph/../plan/ir/plan.h"'),
        ("src/support/error.cpp", '"graph/graph.h"'),
        ("src/kernels/map.cpp", '"compose/ops/fft.h"'),
        ("src/kernels/map.cpp", '"plan/tile/tile.h"'),
        ("src/kernels/map.cpp", "<llvm/IR/Module.h>"),
        ("src/plan/ir/plan.cpp", '"plan/options.h"'),
        ("src/import/tflite/ops/math_ops.cpp", '"import/tensorflow/lone_node.h"'),
        ("src/cli/job.cpp", '"support/npy.h"'),
        ("python/model.cpp", '"model/loaded_model.h"'),
    ],
)
def test_an_include_that_goes_the_wrong_way_fails(tree, source, include):
    (tree / source).write_text(f"#include {include}\n" + (tree / source).read_text())
    (fault,) = faults_of(tree)
    assert fault.startswith(f"{source}:1: ")
    assert fault.endswith(f"may not include {include[1:-1]}")


def test_the_planner_may_not_name_an_instruction_set(tree):
    (tree / "src/plan/tile/wide.cpp").write_text('bool is_wide = target.has("avx512f");\n')
    assert faults_of(tree) == [
        "src/plan/tile/wide.cpp:1: only target, emit and runtime name an instruction set"
    ]


def test_a_new_folder_needs_a_room_and_a_job(tree):
    (tree / "src/misc").mkdir()
    (tree / "src/misc/things.h").touch()
    undescribed, homeless = faults_of(tree)
    assert "does not give its job" in undescribed
    assert "is no room" in homeless


def test_a_crowded_folder_fails(tree):
    for number in range(40):
        (tree / f"src/loops/more{number}.h").touch()
    (fault,) = faults_of(tree)
    assert "more than 40" in fault
