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


def saved_model_of(path: Path) -> Path | None:
    """The SavedModel that a float.tflite was made from, if it lies beside it."""
    folder = path.with_name("saved_model")
    return folder if path.name == "float.tflite" and folder.exists() else None


def _with_gelu(path: Path) -> Path:
    """tf2onnx leaves TFLite's GELU as it is, though ONNX has had the op since opset 20."""
    import onnx

    model = onnx.load(path)
    nodes = [node for node in model.graph.node if node.op_type == "TFL_GELU"]
    if not nodes:
        return path
    for node in nodes:
        is_approximate = any(attribute.i for attribute in node.attribute)
        node.op_type = "Gelu"
        node.ClearField("attribute")
        kind = "tanh" if is_approximate else "none"
        node.attribute.append(onnx.helper.make_attribute("approximate", kind))
    next(opset for opset in model.opset_import if not opset.domain).version = 20
    mended = path.with_stem(f"{path.stem}-gelu")
    onnx.save(model, mended)
    return mended


def to_onnx(path: Path) -> Path:
    """From the TFLite file, or from its SavedModel if tf2onnx makes an invalid graph of that."""
    import onnx

    name = hashlib.sha256(path.read_bytes()).hexdigest()
    convert = ["-m", "tf2onnx.convert", "--opset", "18"]
    result = _make(FOLDER / f"{name}.onnx", [*convert, "--tflite", str(path), "--output"])
    result = _with_gelu(result)
    if saved := saved_model_of(path):
        try:
            onnx.checker.check_model(result, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
            arguments = [*convert, "--saved-model", str(saved), "--output"]
            return _make(FOLDER / f"{name}-saved.onnx", arguments)
    return result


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
    for port, shape in zip(model.graph.input, shapes.values(), strict=True):
        for dim, size in zip(port.type.tensor_type.shape.dim, shape, strict=True):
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
