"""Times `kiln serve` on a small model, against TensorFlow behind a Python gRPC server.

TensorFlow Serving itself races too if tensorflow_model_server is on the PATH. The client is h2load,
on the same machine.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

KILN = Path(__file__).parent.parent / "build" / "bin" / "kiln"
PREDICT = "/tensorflow.serving.PredictionService/Predict"
WIDTHS = (16, 64, 64, 4)
X = np.linspace(-1, 1, WIDTHS[0], dtype=np.float32).reshape(1, -1).round(3)
CLIENTS = 16


def write_model(folder: Path) -> Any:
    """Saves three dense layers, and returns their answer for X."""
    generator = np.random.default_rng(0)
    module = tf.Module()
    module.layers = [
        tf.Variable(generator.normal(0, 0.2, shape).astype(np.float32))
        for shape in itertools.pairwise(WIDTHS)
    ]

    def network(x: Any) -> dict[str, Any]:
        for weights in module.layers:
            x = tf.tanh(x @ weights)
        return {"y": x}

    spec = tf.TensorSpec([None, WIDTHS[0]], name="x")
    tf.saved_model.save(module, str(folder), tf.function(network).get_concrete_function(spec))
    return network(X)["y"].numpy()


def serve_with_tensorflow(model: str, port: str) -> None:
    loaded = tf.saved_model.load(model)
    signature = loaded.signatures["serving_default"]

    def predict(message: bytes, _: object) -> bytes:
        request = predict_pb2.PredictRequest.FromString(message)
        inputs = {key: tf.constant(tf.make_ndarray(value)) for key, value in request.inputs.items()}
        response = predict_pb2.PredictResponse()
        for key, value in signature(**inputs).items():
            response.outputs[key].CopyFrom(tf.make_tensor_proto(value.numpy()))
        return bytes(response.SerializeToString())

    service, method = PREDICT[1:].split("/")
    methods = {method: grpc.unary_unary_rpc_method_handler(predict)}
    handler = grpc.method_handlers_generic_handler(service, methods)
    server = grpc.server(ThreadPoolExecutor(os.cpu_count()), [handler])
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    server.wait_for_termination()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: Sequence[object], ports: Sequence[int]) -> Iterator[None]:
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        try:
            for port in ports:
                while True:
                    with (
                        contextlib.suppress(OSError),
                        socket.create_connection(("127.0.0.1", port)),
                    ):
                        break
                    if process.poll() is not None:
                        sys.exit(f"{command[0]} has ended")
                    time.sleep(0.1)
            yield
        finally:
            process.terminate()


@dataclass
class Target:
    name: str
    #: For h2load.
    words: list[str]
    #: Of a right answer. An error of gRPC's has the status 200 too, but no body.
    answer_bytes: int

    def load(self, clients: int, seconds: float, folder: Path) -> tuple[float, float]:
        """The requests a second, and their median microseconds."""
        log = folder / "times"
        log.unlink(missing_ok=True)
        words = [f"--clients={clients}", f"--duration={seconds * 1000:.0f}ms", f"--log-file={log}"]
        report = subprocess.check_output(["h2load", *words, *self.words], text=True)
        rows = [line.split() for line in log.read_text().splitlines()]
        data = int(re.findall(r"\((\d+)\) data", report)[0])
        if {row[1] for row in rows} != {"200"} or data < len(rows) * self.answer_bytes:
            sys.exit(f"{self.name} has failed requests:\n{report}")
        return len(rows) / seconds, statistics.median(float(row[2]) for row in rows)


def over_grpc(name: str, port: int, expected: Any, folder: Path) -> Target:
    request = predict_pb2.PredictRequest(model_spec={"name": "m"})
    request.inputs["x"].CopyFrom(tf.make_tensor_proto(X))
    with grpc.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        response = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request)
    np.testing.assert_allclose(tf.make_ndarray(response.outputs["y"]), expected, atol=1e-5)
    message = request.SerializeToString()
    (folder / "grpc").write_bytes(len(message).to_bytes(5, "big") + message)
    words = ["-H", "content-type: application/grpc", "-H", "te: trailers", f"--data={folder}/grpc"]
    url = f"http://127.0.0.1:{port}{PREDICT}"
    return Target(f"{name}, gRPC", [*words, url], 5 + response.ByteSize())


def over_rest(name: str, port: int, expected: Any, folder: Path) -> Target:
    body = json.dumps({"instances": X.astype(float).round(3).tolist()}).encode()
    url = f"http://127.0.0.1:{port}/v1/models/m:predict"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as response:
        answer = response.read()
    np.testing.assert_allclose(json.loads(answer)["predictions"], expected, atol=1e-5)
    (folder / "rest").write_bytes(body)
    return Target(f"{name}, REST", ["--h1", f"--data={folder}/rest", url], len(answer))


def race(folder: Path, rounds: int, seconds: float) -> None:
    model = folder / "m" / "1"
    expected = write_model(model)
    bench = [str(KILN), "bench", str(model), f"--shape=x=1,{WIDTHS[0]}", "--threads=1", "--json"]
    alone = 1000 * json.loads(subprocess.check_output(bench))["median_ms"]

    programs: dict[str, list[object]] = {"kiln serve": [KILN, "serve"]}
    if shutil.which("tensorflow_model_server"):
        programs["TensorFlow Serving"] = ["tensorflow_model_server"]
    with contextlib.ExitStack() as servers:
        port = free_port()
        servers.enter_context(running([sys.executable, __file__, "--peer", model, port], [port]))
        targets = [over_grpc("TensorFlow in Python", port, expected, folder)]
        for name, program in programs.items():
            port, rest = free_port(), free_port()
            flags = ["--model_name=m", f"--model_base_path={model.parent}"]
            flags += [f"--port={port}", f"--rest_api_port={rest}"]
            servers.enter_context(running([*program, *flags], [port, rest]))
            targets += [over_grpc(name, port, expected, folder)]
            targets += [over_rest(name, rest, expected, folder)]
        turns = [
            [(t.load(1, seconds, folder)[1], t.load(CLIENTS, seconds, folder)[0]) for t in targets]
            for _ in range(rounds)
        ]

    print(f"The compiled model alone takes {alone:.1f} microseconds.\n")
    print(
        f"| Server | Median microseconds, 1 client | Requests a second, {CLIENTS} clients | Ratio |"
    )
    print("|---|---|---|---|")
    medians = np.median(turns, axis=0)
    for target, (median, rate) in zip(targets, medians, strict=True):
        print(f"| {target.name} | {median:.0f} | {rate:.0f} | {rate / medians[0][1]:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2, help="for each turn")
    parser.add_argument("--peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        serve_with_tensorflow(*arguments.peer)
        return
    with tempfile.TemporaryDirectory() as folder:
        race(Path(folder), arguments.rounds, arguments.seconds)


if __name__ == "__main__":
    main()
