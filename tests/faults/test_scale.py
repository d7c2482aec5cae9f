"""Replicas, and many runs on one stack. benchmarks/scale.py times the same things."""

import asyncio
import statistics
from random import Random

import grpc
import pytest
from support.driving import Api, embedded_stack, sums, wait_until
from support.endpoint import adds
from support.scaling import all_at_once, behind_a_name

from redrange.client import Client
from redrange.common.tls import open_channel
from redrange.controller.analysis.statistics import ranking
from redrange.runtime.rpc import inference_client, streaming
from redrange.runtime.rpc.calls import Link
from redrange.runtime.settings import Settings
from redrange.stack.wiring import running
from redrange.v1.case_pb2 import ROLE_USER
from redrange.v1.controller_pb2 import WatchRunRequest
from redrange.v1.controller_pb2_grpc import ControllerServiceStub
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.messages import text_turn
from redrange.v1.run_pb2 import RUN_STATE_DONE
from redrange.v1.target_pb2 import Sampling, Target


def test_one_batch_fills_every_replica_and_none_beyond_its_limit(redrange, endpoint):
    endpoint.script = lambda seen: adds(seen, delay=1 if len(endpoint.seen) <= 12 else 0.01)
    with behind_a_name(redrange, REDRANGE_MAX_IN_FLIGHT="4") as replicas:
        replicas.add(3)
        with Client(replicas.controller()) as client:
            api = Api(client, redrange.folder)
            finished = api.run(sums(48), endpoint.target, concurrency=48)

    assert finished.outcomes == ["pass"] * 48
    assert max(seen.in_flight for seen in endpoint.seen) == 12


def test_replica_added_in_mid_run_gets_work_and_no_long_call_is_cut(redrange, endpoint):
    def held(seen):
        """The first reply outlasts several connections."""
        return adds(seen, delay=3 if len(endpoint.seen) == 1 else 0.25)

    endpoint.script = held
    settings = {"REDRANGE_MAX_IN_FLIGHT": "2", "REDRANGE_CONNECTION_SECONDS": "1"}
    with behind_a_name(redrange, **settings) as replicas:
        replicas.add()
        with Client(address := replicas.controller()) as client, open_channel(address) as channel:
            spec = Api(client, redrange.folder).spec(sums(300), endpoint.target, concurrency=8)
            run = client.create(spec)
            # The client's own watch would hide a cut, by connecting again.
            watch = ControllerServiceStub(channel).WatchRun(WatchRunRequest(run=run.id))
            wait_until(lambda: len(endpoint.seen) > 4)
            assert max(seen.in_flight for seen in endpoint.seen) == 2

            replicas.add()

            wait_until(lambda: any(seen.in_flight == 4 for seen in endpoint.seen), 30)
            endpoint.script = adds
            assert list(watch)[-1].run.counts.passed == len(endpoint.seen) == 300


@pytest.mark.parametrize(("heartbeat", "requests"), [(0.05, 1), (60, 2)], ids=["slow", "silent"])
def test_replica_is_given_up_when_silent_but_not_when_slow(
    endpoint, monkeypatch, heartbeat, requests
):
    monkeypatch.setattr(streaming, "HEARTBEAT_SECONDS", heartbeat)
    monkeypatch.setattr(inference_client, "LONGEST_SILENCE_SECONDS", 1)
    endpoint.script = lambda seen: adds(seen, delay=1.5 if seen.attempt == 1 else 0)

    async def ask():
        async with (
            running(["inference"], None, Settings()) as address,
            grpc.aio.insecure_channel(address) as channel,
        ):
            client = inference_client.InferenceClient(Link(channel, (), is_remote=True))
            await client.open_target(target := Target(address=endpoint.target))
            prompt = Prompt(turns=[text_turn(ROLE_USER, "What is 1 plus 1?")])
            return await client.generate_one(target, Sampling(), prompt)

    assert asyncio.run(ask()).HasField("reply")
    assert len(endpoint.seen) == requests


def test_small_run_does_not_wait_behind_a_large_ones_queue(endpoint, tmp_path):
    endpoint.script = lambda seen: adds(seen, delay=0.1)
    settings = {"REDRANGE_HOME": str(tmp_path / "home"), "REDRANGE_MAX_IN_FLIGHT": "4"}
    with embedded_stack(**settings) as address, Client(address) as client:
        api = Api(client, tmp_path)
        large = client.create(api.spec(sums(1000), endpoint.target, concurrency=1000))
        wait_until(lambda: len(endpoint.seen) > 4)

        assert api.run(sums(8), endpoint.target).outcomes == ["pass"] * 8
        assert len(endpoint.seen) < 500
        assert max(seen.in_flight for seen in endpoint.seen) == 4

        # Prompts that are cancelled, at work or waiting, give their places back.
        client.cancel(large.id)
        endpoint.seen.clear()
        assert api.run(sums(8), endpoint.target).outcomes == ["pass"] * 8
        assert max(seen.in_flight for seen in endpoint.seen) == 4


def test_fifty_runs_at_once_all_finish(endpoint, tmp_path, new_database):
    endpoint.script = lambda seen: adds(seen, delay=0.2)
    settings = {"REDRANGE_HOME": str(tmp_path / "home"), **new_database()}
    with embedded_stack(**settings) as address, Client(address) as client:
        spec = Api(client, tmp_path).spec(sums(4), endpoint.target, concurrency=2)

        runs = [run for run, _ in all_at_once(client, spec, 50)]

    assert [(run.state, run.counts.passed) for run in runs] == [(RUN_STATE_DONE, 4)] * 50
    assert len(endpoint.seen) == 200


def test_median_is_exact_for_more_scores_than_are_sorted_at_once(api, monkeypatch):
    monkeypatch.setattr(ranking, "MOST_COUNTED", 5)
    monkeypatch.setattr(ranking, "SORTED_AT_ONCE", 7)
    answers = Random(0).choices(range(101, 130), k=50)
    rows = [
        {"prompt": "How many?", "check": "number", "expected": 100, "response": str(answer)}
        for answer in answers
    ]

    finished = api.run(rows)

    scores = [result["scores"]["relative_distance"] for result in finished.results]
    assert finished.metric("median_relative_distance")["value"] == statistics.median(scores)
