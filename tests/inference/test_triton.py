"""The triton: target against a real server that runs the shipped model."""

import re
import shutil
import time

import pytest
from support.driving import SMALL_MODEL, Finished, forbids_plum, free_port
from support.triton import MODELS, TRITONSERVER, running_triton

from redrange.client import ClientError

CAPITAL = [{"prompt": "The capital of France?", "check": "contains", "expected": "Paris"}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Beside `engine` it has `bare`, which names no tokenizer, as a vLLM deployment would not."""
    if not TRITONSERVER.exists():
        pytest.skip("Triton is not installed; see .ci/install-components")
    folder = tmp_path_factory.mktemp("triton")
    for name in ("engine", "bare"):
        shutil.copytree(MODELS / "engine", folder / "models" / name)
    config = folder / "models/bare/config.pbtxt"
    config.write_text(re.sub('.*key: "tokenizer".*', "", config.read_text()))
    with running_triton(folder / "log", folder / "models", ("engine", "bare")) as address:
        yield address


@pytest.mark.parametrize("sampling", [{}, {"temperature": 1.0}], ids=["greedy", "sampled"])
def test_replies_are_those_of_the_local_model(api, server, sampling):
    def replies(target):
        done = api.run("math", target, limit=10, max_tokens=24, system="Réponds.", **sampling)
        return [(r["response"], r["finish_reason"], r["usage"]) for r in done.results]

    assert replies(f"triton:engine@{server}") == replies(f"hf:{SMALL_MODEL}")


def test_prompt_that_is_too_long_is_that_cases_error(api, server):
    done = api.run(
        forbids_plum(prompt="word " * 9000) + CAPITAL, f"triton:engine@{server}", max_tokens=16
    )

    assert done.outcomes == ["error", "pass"]
    assert "bad prompt" in done.results[0]["reason"]


def test_model_with_no_tokenizer_is_refused_until_one_is_named(api, server):
    with pytest.raises(ClientError, match="tokenizer=NAME"):
        api.run(CAPITAL, f"triton:bare@{server}")

    options = {"tokenizer": SMALL_MODEL}
    done = api.run(CAPITAL, f"triton:bare@{server}", target_options=options, max_tokens=16)

    assert done.outcomes == ["pass"]


@pytest.mark.parametrize("options", [{}, {"tokenizer": SMALL_MODEL}])
def test_unknown_model_or_dead_server_stops_the_run(api, server, options):
    for target in (f"triton:nobody@{server}", f"triton:engine@127.0.0.1:{free_port()}"):
        run = api.run("math", target, target_options=options, concurrency=2).run

        assert run["state"] == "stopped"
        assert run["pending"] >= 596


def test_server_answers_after_a_cancelled_run(api, server):
    story = forbids_plum(prompt="Write a very long story.")
    run = api.client.create(api.spec(story, f"triton:engine@{server}", repeats=8, max_tokens=4000))
    time.sleep(1)

    api.client.cancel(run.id)

    assert Finished(api.client, run.id).run["state"] == "cancelled"
    assert api.run(CAPITAL, f"triton:engine@{server}", max_tokens=16).outcomes == ["pass"]


def test_address_without_a_port_is_refused(api):
    with pytest.raises(ClientError, match="triton:MODEL@HOST:PORT"):
        api.run(CAPITAL, "triton:engine@localhost")
