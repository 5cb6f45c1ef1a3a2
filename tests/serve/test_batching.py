import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from served import predict_request, prediction_stub


@pytest.fixture
def start(serve, sundries, tmp_path):
    """By default a batch runs only once it is full."""

    def run(size, *flags, microseconds=100_000_000):
        (tmp_path / "batching").write_text(
            f"max_batch_size {{ value: {size} }} batch_timeout_micros {{ value: {microseconds} }}"
        )
        words = ["--enable_batching", "--batching_parameters_file=batching", "--metrics", *flags]
        return serve(sundries, "--model_name=m", *words)

    return run


def together(server, signature, *inputs):
    """The outputs for each, or the status of its error."""

    def call(value):
        body = {"signature_name": signature, "inputs": value}
        status, text = server.fetch("/v1/models/m:predict", body)
        return json.loads(text)["outputs"] if status == 200 else status

    with ThreadPoolExecutor(len(inputs)) as clients:
        return list(clients.map(call, inputs))


def test_each_client_gets_its_own_rows(start):
    server = start(6)
    for turn in range(12):
        texts = [
            [f"{turn} {size} {row}" + " good" * row for row in range(size)] for size in (1, 2, 3)
        ]
        for own, outputs in zip(texts, together(server, "", *texts), strict=True):
            assert (outputs["same"], outputs["score"]) == (own, list(range(len(own))))
    assert (
        server.metric("kiln_batch_requests_sum")
        == 3 * server.metric("kiln_batch_requests_count")
        > 0
    )


def test_both_protocols_and_many_shapes_at_once(start):
    server = start(8, microseconds=1000)
    stub = prediction_stub(server.channel())

    def call(number):
        a = [[float(number)] * (2 + number % 2)] * (1 + number % 3)
        n = list(range(len(a)))
        expected = [value * factor for row, factor in zip(a, n, strict=True) for value in row]
        if number % 4 < 2:
            request = predict_request("m", "pair", a=a, n=np.int64(n))
            assert list(stub.Predict(request).outputs["scaled"].float_val) == expected
        else:
            body = {"signature_name": "pair", "inputs": {"a": a, "n": n}}
            rows = server.rest("m:predict", body)["outputs"]["scaled"]
            assert [value for row in rows for value in row] == expected

    with ThreadPoolExecutor(12) as clients:
        list(clients.map(call, range(400)))


def test_a_bad_request_fails_alone(start):
    server = start(3, "--rest_api_timeout_in_ms=3000")
    for _ in range(9):
        assert together(server, "count", [3], [4], [5]) == [[12], [12], [10]]
    assert server.metric("kiln_batch_requests_count") > 0
    assert together(server, "count", [7], [-1], [5]) == [[14], 400, [10]]
    assert together(server, "count", [7], [0], [5]) == [[14], 504, [10]]


def test_rows_that_depend_on_each_other_are_not_batched(start):
    server = start(4)
    for _ in range(10):
        assert together(server, "centre", [1, 3], [1, 3]) == [[-1, 1], [-1, 1]]
    assert together(server, "centre", [1, 3], [10, 30]) == [[-1, 1], [-10, 10]]
    assert together(server, "total", [1, 3], [10, 30]) == [4, 40]
    assert server.log.count("is not batched") == 2
    assert together(server, "centre", [1, 3]) == [[-1, 1]]
