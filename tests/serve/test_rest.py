"""The REST API, as TensorFlow Serving's page describes it."""

import base64
import gzip
import json
import math
import subprocess

import numpy as np
import pytest


def curl(server, path, *words):
    url = f"http://127.0.0.1:{server.rest_port}/v1/models/{path}"
    command = ["curl", "--silent", "--noproxy", "*", *words, url]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_the_requests_of_the_page_by_curl(server):
    status = {"error_code": "OK", "error_message": ""}
    assert curl(server, "half") == {
        "model_version_status": [{"version": "123", "state": "AVAILABLE", "status": status}]
    }
    # The model declares [?,1].
    rows = '{"instances": [1.0,2.0,5.0]}'
    assert curl(server, "half:predict", "-d", rows, "-X", "POST") == {"predictions": [2.5, 3, 4.5]}
    examples = '{"signature_name": "regress_x_to_y", "examples": [{"x": 1.0}, {"x": 2.0}]}'
    assert curl(server, "half:regress", "-d", examples) == {"results": [2.5, 3]}
    assert curl(server, "none:predict", "-d", rows) == {
        "error": "Servable not found for request: Latest(none)"
    }


def test_curl_is_invited_to_send_a_large_body(server, tmp_path):
    (tmp_path / "body").write_text('{"instances": [2]}' + " " * (2 << 20))
    words = ["--data-binary", f"@{tmp_path}/body", "--expect100-timeout", "600", "-m", "100"]
    assert curl(server, "half:predict", *words) == {"predictions": [3]}
    chunked = ["-H", "Transfer-Encoding: chunked"]
    assert curl(server, "half:predict", *words, *chunked) == {"predictions": [3]}


@pytest.mark.parametrize("path", ["half", "half/versions/123", "half/labels/stable", "%68alf"])
@pytest.mark.parametrize(
    ("body", "answer"),
    [
        ({"instances": [[1], [2]]}, {"predictions": [[2.5], [3]]}),
        ({"instances": [{"x": [1]}, {"x": [2]}]}, {"predictions": [[2.5], [3]]}),
        ({"inputs": [[1], [2]], "signature_name": ""}, {"outputs": [[2.5], [3]]}),
        ({"inputs": {"x": 4}}, {"outputs": 4}),
        ({"inputs": []}, {"outputs": []}),
    ],
)
def test_forms_of_predicting(server, path, body, answer):
    assert server.rest(f"{path}:predict", body) == answer


def test_several_inputs_and_outputs(server):
    large = 2**53 + 1
    rows = [{"a": [1, 2], "n": 3}, {"n": large, "a": [0, 0]}]
    assert server.rest("sundries:predict", {"signature_name": "pair", "instances": rows}) == {
        "predictions": [{"scaled": [3, 6], "next": 4}, {"scaled": [0, 0], "next": large + 1}]
    }
    columns = {"a": [[1, 2]], "n": [3]}
    assert server.rest("sundries:predict", {"signature_name": "pair", "inputs": columns}) == {
        "outputs": {"scaled": [[3, 6]], "next": [4]}
    }


def test_numbers_that_are_not_finite(server):
    nan, high, low = server.predict("half", math.nan, math.inf, -math.inf)
    assert math.isnan(nan) and (high, low) == (math.inf, -math.inf)


def test_text_and_bytes(server):
    def b64(content):
        return {"b64": base64.b64encode(content).decode()}

    text = 'Très "x" très GOOD\n'
    assert server.predict("sundries", text, b64(b"bad \xff")) == [
        {"score": 2, "same": text, "same_bytes": b64(text.encode())},
        {"score": -1, "same": b64(b"bad \xff"), "same_bytes": b64(b"bad \xff")},
    ]


def test_gzip(server):
    body = gzip.compress(b'{"instances": ') + gzip.compress(b"[4]}")
    packed = {"Content-Encoding": "gzip"}
    assert server.rest("half:predict", body, headers=packed) == {"predictions": [4]}
    assert "damaged" in server.rest("half:predict", body[:-5], 400, packed)
    assert "Content-Encoding" in server.rest("half:predict", body, 400, {"Content-Encoding": "br"})


def test_classify_and_regress(server, people):
    rows, _, scores = people
    results = server.rest("census:classify", {"examples": rows})["results"]
    assert [[label for label, _ in row] for row in results] == [["no", "yes"]] * 2
    np.testing.assert_allclose([[score for _, score in row] for row in results], scores, 1e-5)
    body = {"signature_name": "regression", "examples": rows}
    np.testing.assert_allclose(server.rest("census:regress", body)["results"], scores[:, 1], 1e-5)

    body = {"signature_name": "classify_x_to_y", "examples": [{"x": 1.0}]}
    assert server.rest("half:classify", body) == {"results": [[["", 2.5]]]}
    body = {
        "signature_name": "regress_x_to_y",
        "context": {"shift": 10},
        "examples": [{"x": [2.0]}],
    }
    assert server.rest("half:regress", body) == {"results": [13]}


def test_metadata(server):
    answer = server.rest("half/metadata")
    assert answer["model_spec"] == {"name": "half", "signature_name": "", "version": "123"}
    signatures = answer["metadata"]["signature_def"]["signature_def"]
    assert signatures["regress_x_to_y"]["method_name"] == "tensorflow/serving/regress"
    shape = {"dim": [{"size": "-1", "name": ""}, {"size": "1", "name": ""}], "unknown_rank": False}
    assert signatures["serving_default"]["inputs"] == {
        "x": {"name": "x:0", "dtype": "DT_FLOAT", "tensor_shape": shape}
    }


def pair(**body):
    return "sundries:predict", {"signature_name": "pair", **body}


def regress(*examples):
    return "half:regress", {"signature_name": "regress_x_to_y", "examples": examples}


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("none", None, 404, "Could not find any versions of model none"),
        ("half/versions/7", None, 404, "Could not find version 7 of model half"),
        (
            "half/versions/7/metadata",
            None,
            404,
            "Servable not found for request: Specific(half, 7)",
        ),
        ("half/labels/new:predict", {}, 400, "Unrecognized servable version label: new"),
        ("half:predict", None, 400, "Malformed request: GET /v1/models/half:predict"),
        ("half:explain", {}, 400, "Malformed request: POST"),
        ("half/versions/x:predict", {}, 400, "Malformed request"),
        ("half:predict", b"", 400, "JSON"),
        ("half:predict", b'{"instances": [1', 400, "JSON"),
        ("half:predict", b'{"instances": ' + b"[" * 5000, 400, "nesting"),
        ("half:predict", [1], 400, "must be a JSON object"),
        ("half:predict", {}, 400, 'either "instances" or "inputs"'),
        ("half:predict", {"instances": [1], "inputs": [1]}, 400, "either"),
        ("half:predict", {"instances": []}, 400, "not empty"),
        ("half:predict", {"instances": ["one"]}, 400, "input 'x': at [0]: expected a number"),
        ("half:predict", {"instances": [[1], [1, 2]]}, 400, "expected a list of 1"),
        ("half:predict", {"instances": [{"y:0": 1}]}, 400, 'no input "y:0"'),
        ("half:predict", {"inputs": {"y:0": 1}}, 400, "lacks the input 'x'"),
        ("half:predict", {"inputs": 1, "signature_name": 3}, 400, "must be text"),
        ("half:predict", {"inputs": 1, "signature_name": "no"}, 400, '"no" not found in signature'),
        ("half:classify", {"examples": [{"x": 1.0}]}, 400, "named 'inputs'"),
        ("sundries:predict", {"signature_name": "total", "instances": [1]}, 400, "first axis"),
        (*pair(instances=[1]), 400, "by name"),
        (*pair(instances=[{"a": [1, 2], "n": 1}, {"a": [1, 2]}]), 400, "instance 1"),
        (*pair(instances=[{"a": [1, 2], "n": 1}, {"a": [1], "n": 1}]), 400, "first instance"),
        (*pair(inputs={"a": [[1, 2]], "n": [0.5]}), 400, "expected an integer"),
        (*pair(inputs={"a": [[1, 2]], "n": 1}), 400, "'n' should be int64[?], but is int64[]"),
        (*regress(), 400, "not empty"),
        (*regress({"x": [1.0, "a"]}), 400, "another kind"),
        (*regress({"x": None}), 400, 'feature "x"'),
        (*regress({"z": 1.0}), 400, "x"),
    ],
)
def test_refusals(server, path, body, status, message):
    error = server.rest(path, body, status)
    assert message in error and "hint:" not in error


def test_a_connection_serves_many_requests(server):
    connection = server.connect()
    for x, method in enumerate(["POST", "HEAD", "POST", "POST"]):
        body = json.dumps({"inputs": 2 * x}) if method == "POST" else None
        connection.request(method, "/v1/models/half:predict?unused=1", body)
        response = connection.getresponse()
        assert not response.will_close
        text = response.read()
        assert method == "HEAD" or json.loads(text) == {"outputs": x + 2}


def test_cors_is_off_unless_it_is_asked_for(server, serve, dense_model):
    def allowed_origin(running):
        connection = running.connect()
        connection.request("OPTIONS", "/v1/models/m:predict", headers={"Origin": "https://a.test"})
        response = connection.getresponse()
        assert response.status == 200
        return response.getheader("Access-Control-Allow-Origin")

    assert allowed_origin(server) is None
    assert allowed_origin(serve(dense_model, "--rest_api_enable_cors_support")) == "*"


def test_metrics_hold_no_text_of_a_client(server):
    good = ':tensorflow:serving:request_count{model_name="half",status="OK"}'
    unknown = ':tensorflow:serving:request_count{model_name="",status="NOT_FOUND"}'
    timed = ':tensorflow:serving:request_latency_count{API="predict",entrypoint="REST"'
    before = [server.metric(name) for name in (good, unknown, timed)]
    server.predict("half", 1)
    error = server.rest("evil%22%0A%FF%1B:predict", {}, 404)
    assert error == 'Servable not found for request: Latest(evil"\n\\xff\\x1b)'
    assert [server.metric(name) - 1 for name in (good, unknown, timed)] == before
    assert server.metric("kiln_available_versions") == 3
    assert b"evil" not in server.fetch("/monitoring/prometheus/metrics")[1]
    assert "evil" not in server.log
