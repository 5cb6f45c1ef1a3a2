"""TensorFlow Serving's flags and files: honoured, noted or refused, but never passed over."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from served import KILN, publish

ROOT = Path(__file__).parents[2]


def test_a_flag_that_means_nothing_here_gets_a_note(serve, scaler, tmp_path):
    (tmp_path / "batching").write_text("num_batch_threads { value: 8 } allowed_batch_sizes: 4")
    (tmp_path / "monitoring").write_text('prometheus_config { enable: true path: "/m" }')
    server = serve(
        scaler(2),
        "--model_name=",
        "--model_name=m",
        "--rest_api_num_threads=48",
        "--xla_cpu_compilation_enabled=true",
        "--use_alts_credentials=false",
        "--enable_batching=true",
        "--batching_parameters_file=batching",
        "--monitoring_config_file=monitoring",
        "--tensorflow_intra_op_parallelism=2",
        "--grpc_channel_arguments=grpc.max_connection_age_ms=2000",
        "--saved_model_tags=serve",
    )
    assert re.findall(r"note: (\S+) .*has no effect", server.log) == [
        "--rest_api_num_threads",
        "--xla_cpu_compilation_enabled",
        "num_batch_threads",
        "allowed_batch_sizes",
    ]
    assert server.predict("m", 2) == [4]
    assert b"request_count" in server.fetch("/m")[1]


def test_it_listens_on_loopback_and_keeps_its_metrics_to_itself(serve, dense_model):
    server = serve(dense_model)
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    ]
    listening = [row[1].split(":") for row in rows if row[3] == "0A"]
    for port in (server.rest_port, server.grpc_port):
        (host,) = (host for host, number in listening if int(number, 16) == port)
        assert host.endswith("0100007F")
    assert server.fetch("/monitoring/prometheus/metrics")[0] == 404


def test_method_names_can_be_checked(serve, half_plus_two):
    server = serve(half_plus_two, "--model_name=m", "--enable_signature_method_name_check")
    body = {"signature_name": "regress_x_to_y", "examples": [{"x": 2.0}]}
    assert server.rest("m:regress", body) == {"results": [3]}
    assert "method is tensorflow/serving/classify" in server.rest("m:classify", body, 400)


@pytest.mark.parametrize(
    ("flags", "content", "status", "message"),
    [
        ("--use_alts_credentials", "", 2, "ALTS is not supported"),
        ("--model_name= --use_alts_credentials=true", "", 2, "ALTS is not supported"),
        ("--platform_config_file=file", "", 2, "could change answers"),
        ("--tensorflow_session_config_file=file", "", 2, "could change answers"),
        ("--rest_api_prot=1", "", 2, "--rest_api_port"),
        ("--port=70000", "", 2, "0 to 65535"),
        ("--file_system_poll_wait_seconds=-1", "", 2, "expected a time"),
        ("--host=localhost", "", 1, "IP address"),
        ("--model_base_path=m", "", 1, "either MODEL"),
        ("--port=0 --rest_api_port=0", "", 1, "nothing to listen on"),
        ("--port=0 --ssl_config_file=file", "", 1, "for gRPC alone"),
        ("--ssl_config_file=absent", "", 1, "absent"),
        ("--ssl_config_file=file", "server_key: SECRET", 1, "line 1"),
        ("--ssl_config_file=file", "server_key: 'SECRET.pem'", 1, "text of a PEM file"),
        (
            "--ssl_config_file=file",
            "server_key: '-----BEGIN SECRET' server_cert: '-----BEGIN '",
            1,
            "certificate is not valid",
        ),
        (
            "--ssl_config_file=file",
            "server_key: '-----BEGIN ' server_cert: '-----BEGIN ' client_verify: true",
            1,
            "custom_ca",
        ),
        ("--batching_parameters_file=file", "", 1, "needs --enable_batching"),
        ("--enable_batching --batching_parameters_file=file", "max_batch_size {}", 1, "at least 1"),
    ],
)
def test_refused_flags(kiln, dense_model, tmp_path, flags, content, status, message):
    (tmp_path / "file").write_text(content)
    words = ["serve", dense_model, "--port=any", "--rest_api_port=any", *flags.split()]
    errors = kiln(*words, status=status).stderr
    assert message in errors and "SECRET" not in errors


@pytest.mark.parametrize(
    ("models", "message"),
    [
        ("name: 'a'", "no valid base path"),
        ("base_path: 'a'", "name must be"),
        ("name: 'a' base_path: 'gs://b/a'", "only local folders"),
        ("name: 'a' base_path: 'a' model_platform: 'onnx'", "platform"),
        ("name: 'a' base_path: 'a' logging_config {}", "cannot be logged"),
        ("name: 'a' base_path: 'a' } config { name: 'a' base_path: 'b'", "twice"),
        ("name: 'a' base_path: 'absent'", "cannot read the folder absent"),
    ],
)
def test_refused_configurations(kiln, tmp_path, models, message):
    (tmp_path / "file").write_text(f"model_config_list {{ config {{ {models} }} }}")
    words = ["--model_config_file=file", "--file_system_poll_wait_seconds=0", "--port=any"]
    assert message in kiln("serve", *words, status=1).stderr


def test_a_port_that_is_taken(kiln, server, dense_model):
    for grpc, rest, name in [(server.grpc_port, "any", "gRPC"), ("any", server.rest_port, "REST")]:
        done = kiln("serve", dense_model, f"--port={grpc}", f"--rest_api_port={rest}", status=1)
        assert f"cannot listen for {name}" in done.stderr


def test_other_commands_do_not_load_grpc():
    libraries = subprocess.run(["ldd", KILN], capture_output=True, text=True, check=True).stdout
    assert "libc.so" in libraries and not re.search("grpc|absl|re2", libraries)


def test_the_manual_names_each_flag(kiln):
    def flags(*command):
        return set(re.findall(r"(?m)^ +(--\w+)", kiln(*command, "--help").stdout))

    own = flags("serve") - flags("run")
    page = (ROOT / "docs/serve.md").read_text()
    assert own and [flag for flag in own if not re.search(f"{flag}\\b", page)] == []


def test_the_examples_command_and_probes(serve, scaler, tmp_path):
    folder = ROOT / "examples/serve"
    entry = re.search(r"ENTRYPOINT (\[.*?\])", (folder / "Containerfile").read_text(), re.DOTALL)[1]
    deployment, *_ = yaml.safe_load_all((folder / "kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    words = shlex.split(entry.strip("[]").replace(",", " ").replace("\\\n", "")) + container["args"]
    assert words[:2] == ["kiln", "serve"]
    publish(scaler(2), tmp_path / "m", 1)
    here = ["--host=127.0.0.1", "--port=any", "--rest_api_port=any", "--drain_delay_seconds=0"]
    server = serve(*words[2:], *here, "--model_base_path=m")
    assert server.predict("model", 2) == [4]
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert server.fetch(container[probe]["httpGet"]["path"])[0] == 200
