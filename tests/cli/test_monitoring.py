"""What an operator sees of a server: its metrics and its log."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from datetime import datetime
from urllib.request import ProxyHandler, build_opener

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.driving import BIN, ROOT, free_port, sums, wait_until
from support.endpoint import adds, refuses, says

from redrange.runtime.telemetry.meters import METERS
from redrange.v1.controller_pb2 import ListRunsRequest
from redrange.v1.controller_pb2_grpc import ControllerServiceStub

KEY = "dummy-key-5d1e07"
LIST_RUNS = "/redrange.v1.ControllerService/ListRuns"


class Scrape:
    def __init__(self, address):
        with build_opener(ProxyHandler({})).open(f"http://{address}/metrics") as response:
            self.text = response.read().decode()

    def __call__(self, name, **labels):
        (value,) = [
            sample.value
            for family in text_string_to_metric_families(self.text)
            for sample in family.samples
            if (sample.name, sample.labels) == (f"redrange_{name}", labels)
        ]
        return value


def log_of(process):
    process.terminate()
    return [json.loads(line) for line in process.stderr]


def test_metrics_follow_a_run_and_name_nothing_of_it(redrange, endpoint):
    metrics = f"127.0.0.1:{free_port()}"
    redrange.env |= {"REDRANGE_TOKEN": "shared-secret", "KEY": KEY}
    _, address = redrange.serve(REDRANGE_METRICS_LISTEN=metrics)
    looked = threading.Event()

    def script(seen):
        if "2 plus" in seen.prompt:
            looked.wait(60)
            return refuses(400)
        if "3 plus" in seen.prompt and seen.attempt == 1:
            return refuses(429, headers={"Retry-After": "0"})
        answer = says("It is 0.") if "4 plus" in seen.prompt else adds(seen)
        answer.body["usage"] = {"prompt_tokens": 7, "completion_tokens": 3}
        return answer

    endpoint.script = script
    target = ("--target", endpoint.target, "--api-key-env", "KEY", "--concurrency", 1)
    run = redrange.start("run", redrange.cases(sums(6)), *target, "--server", address, "--json")
    wait_until(lambda: len(endpoint.seen) == 3)
    during = Scrape(metrics)
    looked.set()
    run_id = json.loads(run.communicate(timeout=60)[0])["run"]
    with grpc.insecure_channel(address) as channel:
        with pytest.raises(grpc.RpcError):
            ControllerServiceStub(channel).ListRuns(ListRunsRequest())
        with pytest.raises(grpc.RpcError):
            channel.unary_unary("/made.Up/Method")(b"")
    wait_until(
        lambda: "UNAUTHENTICATED" in (now := Scrape(metrics)).text and not now("runs_at_work")
    )
    after = Scrape(metrics)

    assert (during("runs_at_work"), during("target_in_flight")) == (1, 1)
    assert after("target_in_flight") == 0
    outcomes = ("pass", "fail", "unscored", "error")
    assert [after("verdicts_total", outcome=outcome) for outcome in outcomes] == [4, 1, 0, 1]
    assert after("target_requests_total") == len(endpoint.seen) == 7
    assert after("target_tokens_total") == 50
    assert after("target_failures_total", scope="case") == 1
    assert after("runs_ended_total", state="done") == 1
    assert after("commit_seconds_count") > 0
    assert after("calls_total", method="/redrange.v1.InferenceService/Generate", status="OK") > 0
    assert after("calls_total", method=LIST_RUNS, status="UNAUTHENTICATED") == 1
    assert after("call_seconds_count", method=LIST_RUNS) == 1
    assert [word for word in (run_id, KEY, "plus", "127.0", "made.Up") if word in after.text] == []


def test_log_names_the_run_in_every_service_and_quotes_nobody(redrange, endpoint):
    inference, worker = redrange.serve("inference")
    others, address = redrange.serve(
        "controller", "questions", "judge", REDRANGE_INFERENCE_ADDRESS=worker
    )
    endpoint.script = lambda seen: refuses(401, f"{seen.prompt} {seen.headers}")
    target = ("--target", endpoint.target, "--api-key-env", "KEY", "--server", address)
    run_id = redrange.json("run", redrange.cases(sums(3)), *target, status=3, KEY=KEY)["run"]
    lines = log_of(others) + log_of(inference)

    started, ended, failure = lines
    assert started["message"] == "run started, with 0 of 3 cases finished"
    assert re.fullmatch(
        r"run ended as stopped.*: authentication refused \(HTTP 401\): \[redacted\]",
        ended["message"],
    )
    assert "no reply" in failure["message"]
    assert [line["service"] for line in lines] == ["controller", "controller", "inference"]
    assert {(line["run"], line["level"]) for line in lines} == {(run_id, "info")}
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert not re.search(f"plus|{KEY}", str(lines))


def test_fault_is_logged_by_its_place_and_not_its_message(redrange):
    (redrange.folder / "sitecustomize.py").write_text(
        "from redrange.questions.service import QuestionsService\n"
        "async def broken(*_): raise KeyError('PRIVATE'.lower())\n"
        "QuestionsService.DescribeSuites = broken\n"
    )
    process, address = redrange.serve(PYTHONPATH=str(redrange.folder))
    redrange("suites", "--server", address, status=3)

    (line,) = log_of(process)
    assert line["level"] == "error"
    assert re.match("KeyError\n.*sitecustomize.py", line["traceback"], re.DOTALL)
    assert "private" not in str(line)


def test_terminal_gets_text_after_the_line_that_programs_wait_for():
    screen, terminal = pty.openpty()
    command = [BIN / "redrange", "serve", "questions", "--listen", "127.0.0.1:0"]
    settings = {"REDRANGE_METRICS_LISTEN": "127.0.0.1:0"}
    with (
        subprocess.Popen(command, stderr=terminal, env=settings) as process,
        os.fdopen(screen) as shown,
    ):
        os.close(terminal)
        try:
            first, second = shown.readline(), shown.readline()
        finally:
            process.kill()

    assert first.startswith("listening on")
    assert re.fullmatch(r"\S+ info questions metrics on http://127.0.0.1:\d+/metrics\n", second)


def test_metrics_address_that_cannot_work_is_refused(redrange, endpoint):
    serve = ("serve", "questions", "--listen", "127.0.0.1:0")
    for address, cause in (("9090", "HOST:PORT"), (f"127.0.0.1:{endpoint.port}", "in use")):
        assert cause in redrange(*serve, status=2, REDRANGE_METRICS_LISTEN=address).stderr


def test_stack_does_not_import_prometheus_unasked():
    code = (
        "import sys, redrange.stack.hosting, redrange.inference.service\n"
        "import redrange.controller.service\n"
        "assert 'prometheus_client' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_manual_lists_every_metric():
    listed = re.findall(
        r"^\| `redrange_(\w+?)(?:_total)?`", (ROOT / "docs/monitoring.md").read_text(), re.M
    )

    assert sorted(listed) == sorted(meter.name for meter in METERS)
