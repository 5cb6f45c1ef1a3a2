"""Models in the forms that the peers need.

Making one is slow and may crash, so it takes a process of its own, and the result or the failure is
kept in the build folder.
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent.parent / "build" / "onnx"
LONGEST_SECONDS = 1800


def _make(result: Path, arguments: list[str]) -> Path:
    """Runs Python with the arguments and a path to write, unless that has been tried."""
    failure = result.with_suffix(".failure")
    if not result.exists() and not failure.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = result.with_stem(f"{result.stem}.partial")
        command = [sys.executable, *arguments, str(partial)]
        done = subprocess.run(command, capture_output=True, timeout=LONGEST_SECONDS, check=False)
        if done.returncode == 0:
            partial.rename(result)
        else:
            failure.write_bytes(done.stderr)
    if not result.exists():
        raise RuntimeError(f"it cannot take the model; see {failure}")
    return result


def to_onnx(path: Path) -> Path:
    result = FOLDER / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.onnx"
    arguments = ["-m", "tf2onnx.convert", "--opset", "18", "--tflite", str(path), "--output"]
    return _make(result, arguments)


def compile_onnx(
    path: Path, compiler: str, shapes: dict[str, tuple[int, ...]], threads: int
) -> Path:
    """A library from "tvm", or a module from "iree", for this machine."""
    settings = json.dumps([compiler, str(path), shapes, threads])
    name = hashlib.sha256(settings.encode()).hexdigest()
    return _make(FOLDER / f"{name}.{'so' if compiler == 'tvm' else 'vmfb'}", [__file__, settings])


def _load_with_shapes(path: str, shapes: dict[str, list[int]]) -> Any:
    import onnx

    model = onnx.load(path)
    for port in model.graph.input:
        for dim, size in zip(port.type.tensor_type.shape.dim, shapes[port.name], strict=True):
            dim.dim_value = size
    return onnx.shape_inference.infer_shapes(model)


def _compile_with_tvm(model: Any, threads: int, result: str) -> None:
    """With the standard pipeline, and without hours of tuning for each model."""
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})
    with target:
        module = tvm.relax.get_pipeline("zero")(from_onnx(model))
    tvm.compile(module, target).export_library(result)


def _compile_with_iree(model: Any, result: str) -> None:
    from iree import compiler
    from iree.compiler.extras import onnx_importer

    info = onnx_importer.ModelInfo(model)
    source = info.create_module(context=compiler.ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, source).import_all()
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3", "--iree-opt-data-tiling"]
    compiler.compile_str(
        source.get_asm(), target_backends=["llvm-cpu"], extra_args=flags, output_file=result
    )


def main() -> None:
    compiler, path, shapes, threads = json.loads(sys.argv[1])
    model = _load_with_shapes(path, shapes)
    if compiler == "tvm":
        _compile_with_tvm(model, threads, sys.argv[2])
    else:
        _compile_with_iree(model, sys.argv[2])


if __name__ == "__main__":
    main()
