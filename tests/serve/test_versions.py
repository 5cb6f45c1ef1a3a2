"""Versions that come, go and break, and the configuration that chooses among them."""

import json
import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis import model_management_pb2, prediction_log_pb2

from sample_models import DIGITS, dense, write_counter
from served import model_stub, predict_request, publish, refusal, wait_for

SHARD = "variables/variables.data-00000-of-00001"


@pytest.fixture
def base(tmp_path, scaler):
    """Holds version 1, which multiplies by 1."""
    (tmp_path / "m").mkdir()
    publish(scaler(1), tmp_path / "m", 1)
    return tmp_path / "m"


def configuration(*models):
    return "model_config_list {" + "".join(f"config {{ {model} }}" for model in models) + "}"


def test_the_highest_version_takes_over_and_can_be_taken_back(serve, base, scaler):
    server = serve("--model_name=m", "--model_base_path=m")
    assert server.predict("m", 5) == [5]
    (base / "notes").mkdir()
    publish(scaler(2), base, "0010")
    wait_for(lambda: server.versions("m")[1]["state"] == "END")
    assert server.predict("m", 5) == [10]
    server.rest("m/versions/1:predict", {"inputs": [1]}, 404)

    shutil.rmtree(base / "0010")
    wait_for(lambda: server.available("m") == {1})
    assert server.predict("m", 5) == [5]
    shutil.rmtree(base / "1")
    wait_for(lambda: server.available("m") == set())


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: cut(folder / "saved_model.pb"), "truncated"),
        (lambda folder: (folder / "saved_model.pb").unlink(), "not a SavedModel"),
        (lambda folder: shutil.rmtree(folder / "variables"), "index is missing"),
        (lambda folder: cut(folder / SHARD), "truncated"),
        (lambda folder: (folder / SHARD).write_bytes(bytes(4096)), "(checksum|zeros)"),
    ],
)
def test_a_broken_version_waits_until_it_is_mended(serve, base, scaler, tmp_path, damage, cause):
    server = serve(base)
    damage(shutil.copytree(scaler(2), tmp_path / "broken"))
    publish(tmp_path / "broken", base, 2)
    assert re.search(cause, wait_for(lambda: server.error_of("m", 2)))
    assert server.versions("m")[2]["state"] == "END"
    assert server.predict("m", 5) == [5]
    # A server that starts now falls back too.
    assert serve(base).predict("m", 5) == [5]

    shutil.copytree(scaler(2), base / "2", dirs_exist_ok=True)
    wait_for(lambda: server.available("m") == {2})
    assert server.predict("m", 5) == [10]
    assert server.error_of("m", 2) == ""


@pytest.mark.parametrize("shape", [None, [None, None]])
def test_a_fault_is_told_from_shapes_that_cannot_be_guessed(serve, tmp_path, shape):
    module = tf.Module()
    module.weights = tf.Variable(tf.ones([7, 1]))
    function = tf.function(lambda x: {"y": x @ module.weights}, [tf.TensorSpec(shape)])
    for version in "12":
        tf.saved_model.save(module, tmp_path / "m" / version, function)
    cut(tmp_path / "m/2" / SHARD)
    server = serve("m")
    assert server.available("m") == {1} and "truncated" in server.error_of("m", 2)
    assert server.predict("m", [1] * 7) == [[7]]


def test_a_version_whose_files_change_is_loaded_again(serve, scaler, tmp_path):
    model = shutil.copytree(scaler(1), tmp_path / "m")
    server = serve(model)
    cut(model / SHARD)
    wait_for(lambda: server.error_of("m", 1))
    assert server.predict("m", 5) == [5]
    shutil.copytree(scaler(2), model, dirs_exist_ok=True)
    wait_for(lambda: server.predict("m", 5) == [10])


def test_it_is_ready_once_it_has_its_models(serve, scaler, tmp_path):
    server = serve("--model_base_path=m")
    check = server.channel().unary_unary("/grpc.health.v1.Health/Check")
    assert (server.fetch("/live")[0], server.fetch("/ready")[0]) == (200, 503)
    assert check(b"") == b"\x08\x02"
    assert "cannot read the folder m" in server.log
    publish(scaler(2), tmp_path / "m", 1)
    wait_for(lambda: server.fetch("/ready")[0] == 200 and check(b"") == b"\x08\x01")
    assert server.predict("default", 5) == [10]


def test_policies_and_labels_follow_the_file(serve, base, scaler, tmp_path):
    def write(text):
        (tmp_path / "new").write_text(configuration(f"name: 'm' base_path: 'm' {text}"))
        (tmp_path / "new").rename(tmp_path / "config")

    for number in (2, 3):
        publish(scaler(number), base, number)
    write("model_version_policy { latest { num_versions: 2 } }")
    server = serve("--model_config_file=config", "--model_config_file_poll_wait_seconds=0.02")
    assert server.available("m") == {2, 3}

    write("model_version_policy { all {} } version_labels { key: 'old' value: 1 }")
    wait_for(lambda: "cannot go to version 1" in server.log)
    write("model_version_policy { all {} } misspelt: 1")
    wait_for(lambda: "misspelt" in server.log)
    assert server.available("m") == {2, 3}

    write("model_version_policy { all {} }")
    wait_for(lambda: server.available("m") == {1, 2, 3})
    chosen = "model_version_policy { specific { versions: 1 versions: 2 } }"
    write(chosen + " version_labels { key: 'old' value: 1 }")
    wait_for(lambda: server.available("m") == {1, 2})
    assert (server.predict("m", 5), server.predict("m/labels/old", 5)) == ([10], [5])


def test_a_client_configures_models_only_within_the_folders(serve, base, scaler, tmp_path):
    for folder in ("more/a", "more/empty", "more_secret"):
        (tmp_path / folder).mkdir(parents=True)
    publish(scaler(2), tmp_path / "more/a", 1)
    publish(scaler(3), tmp_path / "more_secret", 1)
    (tmp_path / "more/link").symlink_to(tmp_path / "more_secret")
    server = serve(base, "--model_root=more")

    def reload(**paths):
        request = model_management_pb2.ReloadConfigRequest()
        models = [f"name: '{name}' base_path: '{path}'" for name, path in paths.items()]
        text_format.Parse(configuration(*models), request.config)
        return model_stub(server.channel()).HandleReloadConfigRequest(request)

    for path in ("more_secret", "more/link", "more/../more_secret", "more/no/../../m", "absent"):
        code, message = refusal(reload, m=base, x=tmp_path / path)
        assert code == "PERMISSION_DENIED" and "--model_root" in message
    assert refusal(reload, x="s3://bucket/m")[0] == "UNIMPLEMENTED"
    assert "did not become available" in refusal(reload, m=base, x="more/empty")[1]
    assert server.predict("m", 5) == [5]

    assert reload(a=tmp_path / "more/a").status.error_code == 0
    assert server.predict("a", 5) == [10]
    assert server.versions("m")[1]["state"] == "END"
    reload(m=base)
    assert server.predict("m", 5) == [5]


def write_warm_up(folder, *requests):
    (folder / "assets.extra").mkdir(exist_ok=True)
    path = folder / "assets.extra/tf_serving_warmup_requests"
    with tf.io.TFRecordWriter(str(path)) as writer:
        for request in requests:
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
            writer.write(log.SerializeToString())
    return path


def test_warm_up_requests_are_run(serve, kiln, tmp_path):
    def peek(*flags):
        body = {"signature_name": "peek", "inputs": [0]}
        return serve(model, *flags).rest("m:predict", body)["outputs"]

    model = write_counter(tmp_path / "m")
    path = write_warm_up(model, predict_request("any", x=[1.0]), predict_request("", x=[2.0, 4.0]))
    assert peek() == [7]
    assert peek("--num_request_iterations_for_warmup=3") == [21]
    assert peek("--enable_model_warmup=false") == [0]

    os.truncate(path, path.stat().st_size - 1)
    assert "warm-up request 2" in kiln("serve", model, "--port=any", status=1).stderr
    write_warm_up(model, predict_request("m", z=[1.0]))
    assert 'no input "z"' in kiln("serve", model, "--port=any", status=1).stderr


def test_all_requests_share_the_state_of_a_version(serve, counter_model, base):
    def call(signature, *x):
        return server.rest("m:predict", {"signature_name": signature, "inputs": x})["outputs"]

    publish(counter_model, base, 2)
    server = serve(base, "--enable_batching", "--threads=3")
    assert call("peek", 0) == [0]
    with ThreadPoolExecutor(8) as clients:
        totals = clients.map(lambda i: call("", *[[1], [0.5, 0.5]][i % 2]), range(200))
        assert sorted(totals) == list(range(1, 201))
    assert call("peek", 0) == [200]

    publish(counter_model, base, 3)
    wait_for(lambda: server.available("m") == {3})
    assert call("peek", 0) == [0]


def test_a_new_version_is_compiled_for_the_shapes_in_use(serve, base, scaler, monkeypatch):
    cache = base.parent / "cache"
    monkeypatch.setenv("KILN_CACHE_DIR", str(cache))
    server = serve(base)
    assert server.predict("m", [[1, 2]]) == [[[1, 2]]]
    publish(scaler(2), base, 2)
    wait_for(lambda: server.available("m") == {2})
    compiled = set(cache.rglob("*"))
    assert server.predict("m", [[1, 2]]) == [[[2, 4]]]
    assert server.predict("m", 1, 2, 3, 4, 5) == [2, 4, 6, 8, 10]
    assert compiled and set(cache.rglob("*")) == compiled


def test_other_formats(serve, kiln_run, dense_model, axis_model, tmp_path):
    import keras

    network = keras.Sequential([keras.Input((4,), name="x"), keras.layers.Dense(2)])
    names = ["keras", "lite", "graph", "axis"]
    for name in names:
        (tmp_path / name / "1").mkdir(parents=True)
    network.save(tmp_path / "keras/1/network.keras")
    for name, model in zip(names[1:], [DIGITS, dense_model, axis_model], strict=True):
        shutil.copy(model, tmp_path / name / "1")
    (tmp_path / "config").write_text(configuration(*(f"name:'{n}' base_path:'{n}'" for n in names)))
    server = serve("--model_config_file=config")

    x = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)
    np.testing.assert_allclose(server.predict("keras", *x.tolist()), network(x), atol=1e-5)
    np.testing.assert_allclose(server.predict("graph", *x.tolist()), dense(x), atol=1e-5)
    for axis, sums in enumerate([[5, 7, 9], [6, 15]]):
        inputs = {"x:0": [[1, 2, 3], [4, 5, 6]], "axis:0": axis}
        assert server.rest("axis:predict", {"inputs": inputs}) == {"outputs": sums}

    signatures = server.rest("lite/metadata")["metadata"]["signature_def"]["signature_def"]
    (name,) = signatures["serving_default"]["inputs"]
    image = np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 8, 8, 1)
    (expected,) = kiln_run(DIGITS, {name: image}).values()
    np.testing.assert_allclose(server.predict("lite", *image.tolist()), expected, atol=1e-5)


def test_one_chosen_signature(serve, counter_model):
    server = serve(counter_model, "--model_name=m", "--signature=peek")
    for key in ("", "peek"):
        assert server.rest("m:predict", {"signature_name": key, "inputs": [2]}) == {"outputs": [2]}


def test_a_cut_of_a_graph(serve, dense_model):
    server = serve(dense_model, "--output=product")
    assert server.predict("dense", [1, 0, 0, 0]) == [[-5, -4, -3]]


CHECKER = """
wrk.method, wrk.body = "POST", '{"instances": [1, 3]}'
wrong, ones, twos, threads = 0, 0, 0, {}
function setup(thread) table.insert(threads, thread) end
function response(status, headers, body)
  if status == 200 and body == '{"predictions": [1.0, 3.0]}\\n' then ones = ones + 1
  elseif status == 200 and body == '{"predictions": [2.0, 6.0]}\\n' then twos = twos + 1
  else wrong = wrong + 1 end
end
function done(summary)
  local e, t = summary.errors, threads[1]
  print(string.format('{"lost": %d, "wrong": %d, "ones": %d, "twos": %d}',
    e.connect + e.read + e.write + e.timeout, t:get("wrong"), t:get("ones"), t:get("twos")))
end
"""


def test_a_hundred_changes_under_load(serve, scaler, tmp_path):
    weights = 1 << 18
    good = [scaler(factor, weights) for factor in (1, 2)]
    # Their answers would show if they ever took over.
    broken = shutil.copytree(scaler(3, weights), tmp_path / "broken")
    cut(broken / SHARD)
    base = tmp_path / "m"
    publish(good[0], base, 0)
    server = serve(base)
    (tmp_path / "check.lua").write_text(CHECKER)
    url = f"http://127.0.0.1:{server.rest_port}/v1/models/m:predict"
    words = ["wrk", "-t1", "-c4", "-d10m", "--timeout=1m", "-s", tmp_path / "check.lua", url]
    memory = []
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as load:
        try:
            last = 0
            for number in range(1, 101):
                model = good[number % 2]
                if number % 5 in (2, 4):
                    publish(broken, base, number)
                    wait_for(lambda n=number: server.error_of("m", n))
                    if number % 5 == 2:
                        continue
                    shutil.copytree(model, base / str(number), dirs_exist_ok=True)
                else:
                    publish(model, base, number)
                wait_for(lambda n=number: server.available("m") == {n})
                assert server.predict("m", 1) == [1 + number % 2]
                shutil.rmtree(base / str(last))
                last = number
                memory.append(server.resident_bytes())
        finally:
            load.send_signal(signal.SIGINT)
        counts = json.loads(load.communicate()[0].splitlines()[-1])
    print(counts, [size >> 10 for size in memory[::8]])
    assert counts["lost"] == counts["wrong"] == 0 and counts["ones"] > 0 and counts["twos"] > 0
    # Keeping the sixty versions in between would take 120 MB.
    assert min(memory[-10:]) < min(memory[10:20]) + (10 << 20)
