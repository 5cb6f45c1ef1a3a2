"""Clients that send too much, too little or too slowly, and a server that is told to stop."""

import gzip
import json
import queue
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from served import PATIENCE, predict_request, prediction_stub, refusal, wait_for

START = b"POST /v1/models/m:predict HTTP/1.1\r\n"
ENDLESS = {"signature_name": "count", "inputs": [0]}
SHORT = {"signature_name": "count", "inputs": [4]}


@pytest.fixture
def start(serve, sundries):
    return lambda *flags: serve(sundries, "--model_name=m", "--metrics", *flags)


def send(server, content):
    client = socket.create_connection(("127.0.0.1", server.rest_port), PATIENCE)
    client.sendall(content)
    return client


def post(body):
    text = json.dumps(body).encode()
    return START + b"Content-Length: %d\r\n\r\n" % len(text) + text


def last_words(client):
    """All that the server says until it closes the connection."""
    with client, client.makefile("rb") as stream:
        return stream.read().decode()


def check_it_answers(server):
    assert server.rest("m:predict", SHORT) == {"outputs": [12]}


def test_malformed_and_oversized_requests(start):
    server = start("--max_request_bytes=1000")
    for content, status in [
        (b"\x16\x03\x01\x02\x00 no HTTP\r\n\r\n", 400),
        (START + b"Content-Length: -1\r\n\r\n", 400),
        (START + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", 400),
        (START + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (START + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (START + b"Cookie: " + b"a" * 40_000, 431),
        (START + b"Content-Length: 1001\r\nExpect: 100-continue\r\n\r\n", 413),
        (START + b"Content-Length: 500000\r\n\r\n" + b" " * 500_000, 413),
        (
            START + b"Transfer-Encoding: chunked\r\n\r\n" + (b"100\r\n" + b" " * 256 + b"\r\n") * 4,
            413,
        ),
    ]:
        head, _, body = last_words(send(server, content)).partition("\r\n\r\n")
        assert head.startswith(f"HTTP/1.1 {status} "), content[:100]
        assert json.loads(body)["error"]
    bomb = gzip.compress(b" " * 500_000)
    assert "--max_request_bytes" in server.rest(
        "m:predict", bomb, 429, {"Content-Encoding": "gzip"}
    )
    body = {"context": {"a": "x" * 400}, "examples": [{}] * 50}
    assert "--max_request_bytes" in server.rest("m:classify", body, 429)
    call = prediction_stub(server.channel()).Predict
    assert refusal(call, predict_request("m", text=["x" * 2000]))[0] == "RESOURCE_EXHAUSTED"
    check_it_answers(server)


@pytest.mark.parametrize("packing", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_message_is_unpacked_only_up_to_the_limit(start, packing):
    server = start("--max_request_bytes=200000")
    call = prediction_stub(server.channel()).Predict
    response = call(predict_request("m", text=["good " * 999]), compression=packing)
    assert list(response.outputs["score"].float_val) == [999]
    # gRPC's own refusal would come once all had been unpacked, and in other words.
    code, message = refusal(call, predict_request("m", text=["x" * 5_000_000]), compression=packing)
    assert code == "RESOURCE_EXHAUSTED" and message.startswith("unpacked")


def test_requests_in_a_pipeline(start):
    last = b"GET /live HTTP/1.1\r\nConnection: close\r\n\r\n"
    text = last_words(send(start(), post(SHORT) + post({**SHORT, "inputs": [7]}) + last))
    assert 0 < text.index("[12]") < text.index("[14]") < text.index("{}")


def test_stalled_clients_are_sent_away(start):
    server = start("--idle_timeout_seconds=1", "--transfer_timeout_seconds=1", "--threads=1")
    silent, in_headers, in_body = (send(server, text) for text in (b"", START, post(SHORT)[:-1]))
    never = queue.Queue()
    method = server.channel().stream_unary("/tensorflow.serving.PredictionService/Predict")
    without_message = method.future(iter(never.get, None))
    assert last_words(silent) == ""
    assert last_words(in_headers).startswith("HTTP/1.1 408")
    assert last_words(in_body).startswith("HTTP/1.1 408")
    assert without_message.exception(PATIENCE).code().name == "CANCELLED"
    never.put(None)


def test_stalled_clients_keep_no_one_out(start):
    server = start("--max_connections=4", "--transfer_timeout_seconds=600", "--threads=1")
    stalled = [send(server, START) for _ in range(4)]
    wait_for(lambda: server.fetch("/v1/models/m:predict", SHORT)[0] == 200)
    for client in stalled:
        client.close()


def test_busy_connections_are_limited(start):
    server = start("--max_connections=2", "--rest_api_timeout_in_ms=0", "--drain_timeout_seconds=0")
    with send(server, post(ENDLESS)), send(server, post(ENDLESS)):
        status, text = server.fetch("/live")
        assert status == 503 and b"--max_connections of 2" in text


def test_large_bodies_share_a_budget(start):
    server = start("--max_buffered_bytes=300000")
    large = json.dumps(SHORT).encode().ljust(200_000)
    assert server.rest("m:predict", large) == server.rest("m:predict", large) == {"outputs": [12]}
    assert "--max_buffered_bytes" in server.rest("m:predict", large + b" " * 200_000, 503)
    assert server.rest("m:predict", large) == {"outputs": [12]}


def test_a_run_has_a_limit_in_time(start):
    server = start("--rest_api_timeout_in_ms=300", "--grpc_timeout_in_ms=300", "--threads=1")
    assert "time" in server.rest("m:predict", ENDLESS, 504)
    call = prediction_stub(server.channel()).Predict
    assert refusal(call, predict_request("m", "count", step=[0]))[0] == "DEADLINE_EXCEEDED"
    wait_for(lambda: server.fetch("/v1/models/m:predict", SHORT)[0] == 200)


def test_a_full_queue_refuses_at_once(start):
    server = start("--max_queued_requests=2", "--threads=1", "--grpc_timeout_in_ms=0")
    call = prediction_stub(server.channel()).Predict
    endless = [call.future(predict_request("m", "count", step=[0])) for _ in range(2)]
    wait_for(lambda: server.metric("kiln_queued_requests") == 2)
    assert "--max_queued_requests of 2" in server.rest("m:predict", SHORT, 503)
    assert refusal(call, predict_request("m"))[0] == "UNAVAILABLE"
    assert server.available("m") == {1}
    for each in endless:
        each.cancel()
    wait_for(lambda: server.metric("kiln_queued_requests") == 0)
    check_it_answers(server)


def test_compiling_holds_up_no_other_request(start, tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    server = start("--threads=1")
    with ThreadPoolExecutor(1) as other:
        # Each new rank needs code of its own.
        for rank in range(2, 9):
            body = {"signature_name": "centre", "inputs": np.ones([1] * rank).tolist()}
            compiling = other.submit(server.rest, "m:predict", body)
            wait_for(lambda c=compiling: server.metric("kiln_queued_requests") or c.done())
            check_it_answers(server)
            if server.metric("kiln_queued_requests") == 1 and not compiling.done():
                break
        else:
            pytest.fail("no request overtook one that was waiting for the compiler")
        assert compiling.result()["outputs"] == np.zeros([1] * rank).tolist()


def test_a_signal_lets_requests_finish(start, tmp_path):
    (tmp_path / "batching").write_text(
        "max_batch_size {value: 2} batch_timeout_micros {value: 2000000}"
    )
    server = start("--enable_batching", "--batching_parameters_file=batching")
    waiting = prediction_stub(server.channel()).Predict.future(predict_request("m", text=["good"]))
    wait_for(lambda: server.metric("kiln_queued_requests") == 1 or waiting.done())
    idle, arriving = send(server, b""), send(server, post(SHORT)[:-1])
    assert server.fetch("/live")[0] == 200
    server.process.send_signal(signal.SIGTERM)
    assert last_words(idle) == ""
    with pytest.raises(ConnectionRefusedError):
        send(server, b"")
    arriving.sendall(b"}")
    answer = last_words(arriving)
    assert "[12]" in answer and "Connection: close" in answer
    assert list(waiting.result().outputs["score"].float_val) == [1]
    server.wait()


def test_it_answers_for_a_while_when_it_is_no_longer_ready(start):
    server = start("--drain_delay_seconds=600")
    server.process.send_signal(signal.SIGTERM)
    wait_for(lambda: server.fetch("/ready")[0] == 503)
    check_it_answers(server)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(PATIENCE) == 128 + signal.SIGINT
    server.wait = lambda: None


def test_draining_has_an_end(start):
    flags = ["--rest_api_timeout_in_ms=0", "--grpc_timeout_in_ms=0", "--drain_timeout_seconds=0.1"]
    server = start(*flags)
    client = send(server, post(ENDLESS))
    call = prediction_stub(server.channel()).Predict.future(predict_request("m", "count", step=[0]))
    wait_for(lambda: server.metric("kiln_queued_requests") == 2)
    server.stop()
    assert last_words(client).startswith("HTTP/1.1 503")
    assert call.exception().code().name in ("UNAVAILABLE", "CANCELLED")
