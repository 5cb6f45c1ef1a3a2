"""The gRPC API, called through TensorFlow Serving's own client library."""

import subprocess

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    regression_pb2,
)

from sample_models import write_graph
from served import example_of, model_stub, predict_request, prediction_stub, refusal, wait_for


@pytest.fixture
def stub(server):
    with server.channel() as channel:
        yield prediction_stub(channel)


def test_predict(stub):
    response = stub.Predict(predict_request("half", x=np.float32([[1], [2]])))
    assert list(response.outputs["y"].float_val) == [2.5, 3]
    assert tf.make_ndarray(response.outputs["y"]).shape == (2, 1)
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("half", 123, "serving_default")


def test_a_label_a_filter_and_one_value_for_all(stub):
    request = predict_request("half", x=[2.0])
    request.model_spec.version_label = "stable"
    request.inputs["x"].tensor_shape.dim[0].size = 3
    assert (
        list(stub.Predict(request, compression=grpc.Compression.Gzip).outputs["y"].float_val)
        == [3] * 3
    )

    request = predict_request("sundries", text=[b"good good bad", b"\xff"])
    request.output_filter.extend(["score", "same"])
    outputs = stub.Predict(request).outputs
    assert set(outputs) == {"score", "same"}
    assert list(outputs["score"].float_val) == [1, 0]
    assert list(outputs["same"].string_val) == [b"good good bad", b"\xff"]


@pytest.mark.parametrize("as_bytes", ["false", "true"])
def test_every_type_comes_back(serve, tmp_path, as_bytes):
    names = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
    arrays = {name: np.int64([[-1, 0, 100]]).astype(name) for name in names.split()}
    arrays["complex64"] = np.complex64([[1 + 2j, 0, -1j]])
    arrays["bfloat16"] = np.float32([[-1.5, 0, 3]]).astype(tf.bfloat16.as_numpy_dtype)

    def build(v1):
        for name in arrays:
            v1.identity(v1.placeholder(name, (1, 3), name), f"{name}_out")

    model = write_graph(tmp_path / "types.pb", build)
    server = serve(model, f"--enable_serialization_as_tensor_content={as_bytes}")
    request = predict_request("types", **{f"{name}:0": array for name, array in arrays.items()})
    outputs = prediction_stub(server.channel()).Predict(request).outputs
    for name, array in arrays.items():
        tensor = outputs[f"{name}_out:0"]
        assert bool(tensor.tensor_content) == (as_bytes == "true")
        np.testing.assert_array_equal(tf.make_ndarray(tensor), array, strict=True)


def test_classify_regress_and_both(stub, people):
    _, examples, scores = people
    given = {"example_list": {"examples": examples}}
    classify = {"name": "census"}
    regress = {"name": "census", "signature_name": "regression"}
    classified = stub.Classify(
        classification_pb2.ClassificationRequest(model_spec=classify, input=given)
    )
    rows = classified.result.classifications
    assert [[entry.label for entry in row.classes] for row in rows] == [["no", "yes"]] * 2
    np.testing.assert_allclose([[e.score for e in row.classes] for row in rows], scores, 1e-5)
    assert classified.model_spec.version.value == 1700000000

    regressed = stub.Regress(regression_pb2.RegressionRequest(model_spec=regress, input=given))
    np.testing.assert_allclose([r.value for r in regressed.result.regressions], scores[:, 1], 1e-5)

    tasks = [
        {"model_spec": regress, "method_name": "tensorflow/serving/regress"},
        {"model_spec": classify, "method_name": "tensorflow/serving/classify"},
    ]
    both = inference_pb2.MultiInferenceRequest(tasks=tasks, input=given)
    first, second = stub.MultiInference(both).results
    assert first.regression_result == regressed.result
    assert second.classification_result == classified.result

    both.tasks[1].method_name = "tensorflow/serving/predict"
    assert refusal(stub.MultiInference, both)[0] == "UNIMPLEMENTED"
    both.tasks[1].CopyFrom(both.tasks[0])
    assert "two tasks" in refusal(stub.MultiInference, both)[1]
    empty = regression_pb2.RegressionRequest(model_spec=regress)
    assert refusal(stub.Regress, empty) == ("INVALID_ARGUMENT", "the request has no examples")


def test_a_context_goes_with_each_example(stub):
    given = {"context": example_of(shift=10), "examples": [example_of(x=2.0), example_of(x=4.0)]}
    request = regression_pb2.RegressionRequest(
        model_spec={"name": "half", "signature_name": "regress_x_to_y"},
        input={"example_list_with_context": given},
    )
    assert [entry.value for entry in stub.Regress(request).result.regressions] == [13, 14]


@pytest.mark.parametrize("name", ["estimator", "sundries"])
def test_metadata_is_the_files_own(stub, request, name):
    from tensorflow.python.saved_model.loader_impl import parse_saved_model

    saved = parse_saved_model(str(next(request.getfixturevalue(name).iterdir())))
    spec = {"name": name.replace("estimator", "census")}
    asked = get_model_metadata_pb2.GetModelMetadataRequest(model_spec=spec)
    assert refusal(stub.GetModelMetadata, asked)[0] == "INVALID_ARGUMENT"
    asked.metadata_field.append("signature_def")
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub.GetModelMetadata(asked).metadata["signature_def"].Unpack(signatures)
    assert dict(signatures.signature_def) == dict(saved.meta_graphs[0].signature_def)


def test_status(server):
    call = model_stub(server.channel()).GetModelStatus
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "half"})
    (status,) = call(request).model_version_status
    assert (status.version, status.state, status.status.error_code) == (123, status.AVAILABLE, 0)
    request.model_spec.version.value = 0
    assert refusal(call, request) == ("NOT_FOUND", "Could not find version 0 of model half")


def test_health(server):
    check = server.channel().unary_unary("/grpc.health.v1.Health/Check")
    serving = b"\x08\x01"
    assert check(b"") == check(b"\x0a\x11PredictionService") == serving
    assert refusal(check, b"\x0a\x02no")[0] == "NOT_FOUND"


def changed(change):
    request = predict_request("half", x=np.float32([1, 2]))
    change(request, request.inputs["x"])
    return request


def fill(_, tensor):
    tensor.tensor_content = b""
    tensor.tensor_shape.dim[0].size = 1 << 29


@pytest.mark.parametrize(
    ("message", "code", "text"),
    [
        (predict_request("none"), "NOT_FOUND", "Servable not found for request: Latest(none)"),
        (predict_request(""), "INVALID_ARGUMENT", "names no model"),
        (predict_request("é" * 9000), "NOT_FOUND", "Servable not found"),
        (predict_request("half"), "INVALID_ARGUMENT", "lacks the input 'x'"),
        (predict_request("half", "no"), "FAILED_PRECONDITION", '"no" not found'),
        (predict_request("half", x=["a"]), "INVALID_ARGUMENT", "wrong type"),
        (predict_request("half", x=1.0, **{"mul:0": 1.0}), "INVALID_ARGUMENT", "no input"),
        (changed(lambda r, _: r.output_filter.append("x")), "INVALID_ARGUMENT", 'no output "x"'),
        (changed(lambda _, x: x.tensor_shape.dim.add(size=2)), "INVALID_ARGUMENT", "16 bytes"),
        (changed(lambda _, x: x.tensor_shape.dim.add(size=-1)), "INVALID_ARGUMENT", "extent -1"),
        (changed(fill), "RESOURCE_EXHAUSTED", "--max_request_bytes"),
    ],
)
def test_refusals(stub, message, code, text):
    given_code, given_text = refusal(stub.Predict, message)
    assert given_code == code and text in given_text


def test_other_bytes_and_methods(server):
    service = "/tensorflow.serving.PredictionService"
    channel = server.channel()
    assert refusal(channel.unary_unary(f"{service}/Predict"), b"\xff")[0] == "INVALID_ARGUMENT"
    assert refusal(channel.unary_unary(f"{service}/Guess"), b"")[0] == "UNIMPLEMENTED"
    assert "no message" in refusal(channel.stream_unary(f"{service}/Predict"), iter([]))[1]


def test_a_deadline_or_cancelling_stops_a_run(serve, sundries):
    server = serve(sundries, "--model_name=m", "--metrics", "--threads=1", "--grpc_timeout_in_ms=0")
    call = prediction_stub(server.channel()).Predict
    endless, short = (predict_request("m", "count", step=[step]) for step in (0, 4))
    assert refusal(call, endless, timeout=0.2)[0] == "DEADLINE_EXCEEDED"
    assert list(call(short).outputs["total"].int_val) == [12]

    wait_for(lambda: server.metric("kiln_queued_requests") == 0)
    running = call.future(endless)
    wait_for(lambda: server.metric("kiln_queued_requests") == 1)
    waiting = call.future(short)
    running.cancel()
    assert list(waiting.result(100).outputs["total"].int_val) == [12]


def test_a_unix_socket(serve, half_plus_two, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    serve(half_plus_two, "--model_name=m", "--port=0", f"--grpc_socket_path={path}")
    stub = prediction_stub(grpc.insecure_channel(f"unix:{path}"))
    assert list(stub.Predict(predict_request("m", x=[2.0])).outputs["y"].float_val) == [3]


def certify(folder, name):
    """A key, and a certificate that it has signed itself."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    words = ["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec"]
    words += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    words += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*words, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return key.read_bytes(), certificate.read_bytes()


@pytest.mark.parametrize("verifies", [False, True])
def test_tls(serve, half_plus_two, tmp_path, verifies):
    (key, certificate), friend, stranger = (certify(tmp_path, name) for name in "abc")
    fields = {"server_key": key, "server_cert": certificate, "custom_ca": friend[1]}
    lines = [f"{name}: {value.decode()!r}" for name, value in fields.items()]
    (tmp_path / "ssl").write_text("\n".join([*lines, f"client_verify: {verifies}"]))
    server = serve(half_plus_two, "--model_name=m", "--ssl_config_file=ssl")
    assert "REST has no TLS" in server.log

    def is_answered(channel):
        try:
            response = prediction_stub(channel).Predict(predict_request("m", x=[2.0]))
        except grpc.RpcError as error:
            assert error.code().name == "UNAVAILABLE"
            return False
        return list(response.outputs["y"].float_val) == [3]

    def secure(*identity):
        credentials = grpc.ssl_channel_credentials(certificate, *identity)
        address = f"127.0.0.1:{server.grpc_port}"
        return grpc.secure_channel(address, credentials, [("grpc.enable_http_proxy", 0)])

    assert is_answered(secure(*friend))
    assert is_answered(secure()) == is_answered(secure(*stranger)) == (not verifies)
    assert not is_answered(server.channel())
