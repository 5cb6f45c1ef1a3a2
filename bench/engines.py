"""The runtimes that are raced, each with its best documented settings and its cheapest call."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

import tensorkiln
from peer_files import compile_onnx, to_onnx

Arrays = list[NDArray[Any]]
Run = Callable[[], Arrays]


@dataclass(frozen=True)
class Job:
    """A TFLite model, and the same inputs for every engine, by tensor name."""

    path: Path
    inputs: dict[str, NDArray[Any]]
    outputs: list[str]
    threads: int


def make_job(path: Path, threads: int) -> Job:
    """Takes a lone input from x.npy beside the model if that fits, and otherwise seeds them."""
    interpreter = Interpreter(str(path))
    generator = np.random.default_rng(0)
    inputs = {}
    for detail in interpreter.get_input_details():
        shape, dtype = tuple(detail["shape"]), np.dtype(detail["dtype"])
        example = path.parent / "x.npy"
        array = np.load(example) if example.exists() else None
        if array is None or (array.shape, array.dtype) != (shape, dtype):
            if dtype.kind == "f":
                array = generator.uniform(-1, 1, shape)
            elif dtype.itemsize <= 2 and dtype.kind != "b":
                array = generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape)
            else:
                array = generator.integers(0, 2, shape)
        inputs[detail["name"]] = np.asarray(array, dtype)
    outputs = [detail["name"] for detail in interpreter.get_output_details()]
    return Job(path, inputs, outputs, threads)


def has_integer_layers(job: Job) -> bool:
    """Whether any of the model's tensors is quantised."""
    details = Interpreter(str(job.path)).get_tensor_details()
    return any(detail["quantization_parameters"]["scales"].size for detail in details)


def _kiln(job: Job, **options: Any) -> Run:
    model = tensorkiln.load(
        job.path, threads=job.threads, inputs=list(job.inputs), outputs=job.outputs, **options
    )
    arrays = [job.inputs[tensor.name] for tensor in model.inputs]
    return (lambda: [model(*arrays)]) if len(job.outputs) == 1 else (lambda: list(model(*arrays)))


def _interpret(job: Job, interpreter: Any) -> Run:
    interpreter.allocate_tensors()
    inputs = [(each["index"], job.inputs[each["name"]]) for each in interpreter.get_input_details()]
    outputs = [each["index"] for each in interpreter.get_output_details()]

    def run() -> Arrays:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def start_onnxruntime(path: Path, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _onnxruntime(job: Job) -> Run:
    session = start_onnxruntime(to_onnx(job.path), job.threads)
    names = [port.name for port in session.get_inputs()]
    inputs = dict(zip(names, job.inputs.values(), strict=True))
    outputs = [port.name for port in session.get_outputs()]
    return lambda: list(session.run(outputs, inputs))


def start_openvino(path: Path, threads: int, **settings: Any) -> Any:
    import openvino

    settings |= {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": threads}
    return openvino.Core().compile_model(str(path), "CPU", settings)


def _openvino(job: Job, **settings: Any) -> Run:
    import openvino

    model = start_openvino(job.path, job.threads, **settings)
    request = model.create_infer_request()
    for port, array in zip(model.inputs, job.inputs.values(), strict=True):
        request.set_tensor(port, openvino.Tensor(array, shared_memory=True))

    def run() -> Arrays:
        return list(request.infer(share_outputs=True).values())

    return run


def _compiled(job: Job, compiler: str) -> Path:
    shapes = {name: array.shape for name, array in job.inputs.items()}
    return compile_onnx(to_onnx(job.path), compiler, shapes, job.threads)


def _tvm(job: Job) -> Run:
    os.environ["TVM_NUM_THREADS"] = str(job.threads)
    import tvm

    library = tvm.runtime.load_module(str(_compiled(job, "tvm")))
    function = tvm.relax.VirtualMachine(library, tvm.cpu())["main"]
    arrays = [tvm.runtime.tensor(array) for array in job.inputs.values()]

    def run() -> Arrays:
        results = function(*arrays)
        return [each.numpy() for each in (results if len(job.outputs) > 1 else [results])]

    return run


def _iree(job: Job) -> Run:
    from iree import runtime

    binary = _compiled(job, "iree").read_bytes()
    config = runtime.Config("local-sync" if job.threads == 1 else "local-task")
    module = runtime.load_vm_module(
        runtime.VmModule.copy_buffer(config.vm_instance, binary), config
    )
    function = module[next(name for name in module.vm_module.function_names if "$" not in name)]
    arrays = [runtime.asdevicearray(config.device, array) for array in job.inputs.values()]

    def run() -> Arrays:
        results = function(*arrays)
        return [each.to_host() for each in (results if len(job.outputs) > 1 else [results])]

    return run


def expected_results(job: Job) -> Arrays:
    """What the reference kernels of TensorFlow's own TFLite give. LiteRT's round differently."""
    from tensorflow.lite.python import interpreter

    resolver = interpreter.OpResolverType.BUILTIN_REF
    reference = interpreter.Interpreter(str(job.path), experimental_op_resolver_type=resolver)
    return _interpret(job, reference)()


ENGINES: dict[str, Callable[[Job], Run]] = {
    "tensorkiln": _kiln,
    "exact": lambda job: _kiln(job, exact=True),
    "bfloat16": lambda job: _kiln(job, precision="bfloat16"),
    "x86-64-v4": lambda job: _kiln(job, target="x86-64-v4"),
    "x86-64-v3": lambda job: _kiln(job, target="x86-64-v3"),
    "litert": lambda job: _interpret(job, Interpreter(str(job.path), num_threads=job.threads)),
    "onnxruntime": _onnxruntime,
    "openvino": lambda job: _openvino(job, INFERENCE_PRECISION_HINT="f32"),
    "openvino-default": _openvino,
    "tvm": _tvm,
    "iree": _iree,
}
