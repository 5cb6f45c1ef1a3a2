"""Starts `kiln serve` on loopback, and calls it as clients do."""

import http.client
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

KILN = Path(os.environ.get("KILN_TEST_SERVER", Path(__file__).parents[2] / "build/bin/kiln"))
PATIENCE = 120


def wait_for(condition):
    end = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < end, "waited too long"
        time.sleep(0.01)
    return value


class Server:
    def __init__(self, folder, *words, program=KILN):
        self.log_path = folder / f"server{time.monotonic_ns()}.log"
        usual = ["--port=any", "--rest_api_port=any", "--file_system_poll_wait_seconds=0.02"]
        with self.log_path.open("w") as log:
            command = [program, "serve", *usual, "--threads=2", *map(str, words)]
            self.process = subprocess.Popen(command, cwd=folder, stderr=log)
        wait_for(lambda: "Only this machine" in self.log or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        ports = dict(re.findall(r"Listening for (\w+) .*127\.0\.0\.1:(\d+)", self.log))
        self.rest_port, self.grpc_port = (int(ports.get(name, 0)) for name in ("REST", "gRPC"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_path.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.wait()

    def wait(self):
        try:
            assert self.process.wait(PATIENCE) == 0, self.log
        finally:
            self.process.kill()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.rest_port, timeout=PATIENCE)

    def fetch(self, path, body=None, headers=(), method=None):
        """The status and the body. A body that is not bytes is sent as JSON."""
        body = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection = self.connect()
        try:
            connection.request(
                method or ("GET" if body is None else "POST"), path, body, dict(headers)
            )
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def rest(self, path, body=None, status=200, headers=()):
        """What a path below /v1/models/ answers, or the message of its error."""
        given, text = self.fetch(f"/v1/models/{path}", body, headers)
        assert given == status, text
        return json.loads(text) if status == 200 else json.loads(text)["error"]

    def predict(self, model, *instances):
        return self.rest(f"{model}:predict", {"instances": instances})["predictions"]

    def versions(self, model):
        status, text = self.fetch(f"/v1/models/{model}")
        entries = json.loads(text)["model_version_status"] if status == 200 else []
        return {int(entry["version"]): entry for entry in entries}

    def available(self, model):
        return {n for n, entry in self.versions(model).items() if entry["state"] == "AVAILABLE"}

    def error_of(self, model, version):
        return self.versions(model).get(version, {}).get("status", {}).get("error_message")

    def metric(self, start):
        """The sum of the series that begin so."""
        lines = self.fetch("/monitoring/prometheus/metrics")[1].decode().splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(start))

    def channel(self):
        import grpc

        return grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", [("grpc.enable_http_proxy", 0)])

    def resident_bytes(self):
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")


def publish(model, base, version):
    """Puts a folder in place as a version, all at once."""
    shutil.copytree(model, base / ".incoming")
    return (base / ".incoming").rename(base / str(version))


def predict_request(name, signature="", **inputs):
    import tensorflow as tf
    from tensorflow_serving.apis import predict_pb2

    request = predict_pb2.PredictRequest(model_spec={"name": name, "signature_name": signature})
    for key, value in inputs.items():
        request.inputs[key].CopyFrom(tf.make_tensor_proto(value))
    return request


def example_of(**features):
    import tensorflow as tf

    example = tf.train.Example()
    for name, value in features.items():
        feature = example.features.feature[name]
        if isinstance(value, list):
            feature.bytes_list.value.extend(text.encode() for text in value)
        else:
            (feature.int64_list if isinstance(value, int) else feature.float_list).value.append(
                value
            )
    return example


def prediction_stub(channel):
    from tensorflow_serving.apis import prediction_service_pb2_grpc

    return prediction_service_pb2_grpc.PredictionServiceStub(channel)


def model_stub(channel):
    from tensorflow_serving.apis import model_service_pb2_grpc

    return model_service_pb2_grpc.ModelServiceStub(channel)


def refusal(call, *arguments, **options):
    """The code's name and the message with which a call of gRPC fails."""
    import grpc
    import pytest

    with pytest.raises(grpc.RpcError) as failure:
        call(*arguments, **options)
    return failure.value.code().name, failure.value.details()
