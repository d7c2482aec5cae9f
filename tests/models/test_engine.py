"""How replies end, fail and are cancelled, both in the loop and through `generate`."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event
from typing import Any

import pytest
import torch
from models.tiny_models import (
    PATIENCE,
    PROMPTS,
    VOCABULARY,
    complete,
    endless_model,
    generate_alone,
    replies,
    save_model,
)

from redrange.models.pool import Engine, ModelPool
from redrange.models.types import Decoding, ModelError, ModelSpec, PromptError

FOREVER = Decoding(500_000)
OnForward = Callable[[Callable[[], None]], None]


@pytest.fixture
def engine(pool: ModelPool, tmp_path: Path, either_path: dict[str, Any]) -> Engine:
    return pool.acquire(ModelSpec(endless_model(tmp_path, **either_path)))


@pytest.fixture
def on_forward() -> Iterator[OnForward]:
    """Calls an action whenever any torch module runs."""
    actions: list[Callable[[], None]] = []

    def hook(*_: object) -> None:
        for action in actions:
            action()

    with torch.nn.modules.module.register_module_forward_pre_hook(hook):
        yield actions.append


def test_reply_that_reaches_max_tokens_is_cut_off(engine: Engine) -> None:
    completion = complete(engine, "Hello", Decoding(7))

    assert completion.cut_off
    assert (completion.prompt_tokens, completion.completion_tokens) == (5, 7)


def test_reply_ends_before_its_stop_string(engine: Engine) -> None:
    whole = complete(engine, "Hello", Decoding(30)).text
    stop = whole[10:13]

    completion = complete(engine, "Hello", Decoding(30, stop=("never seen", "", "Hello", stop)))

    assert (completion.text, completion.cut_off) == (whole[: whole.index(stop)], False)
    assert completion.completion_tokens < 30


def test_reply_ends_at_any_end_token_of_the_generation_config(
    pool: ModelPool, tmp_path: Path, either_path: dict[str, Any]
) -> None:
    [whole] = generate_alone(endless_model(tmp_path, **either_path), ["Hello"], 12)
    end = whole[6]
    ends = {"eos_token_id": [len(VOCABULARY), VOCABULARY[end]]}
    name = save_model(tmp_path / "ends", generation=ends, **either_path)

    completion = complete(pool.acquire(ModelSpec(name)), "Hello", Decoding(12))

    assert (completion.text, completion.cut_off) == (whole[: whole.index(end)], False)


def test_sampling_values_of_the_checkpoint_are_not_applied(
    pool: ModelPool, tmp_path: Path, either_path: dict[str, Any]
) -> None:
    plain = save_model(tmp_path / "plain", **either_path)
    values = {"do_sample": True, "top_k": 3, "repetition_penalty": 5.0, "max_length": 4}
    engine = pool.acquire(ModelSpec(save_model(tmp_path, generation=values, **either_path)))

    assert replies(engine, PROMPTS, Decoding(20)) == generate_alone(plain, PROMPTS, 20)


@pytest.mark.parametrize("model_type", ["gpt2", "opt"])
def test_context_window_cuts_a_reply_off_and_refuses_a_longer_prompt(
    pool: ModelPool, tmp_path: Path, model_type: str
) -> None:
    name = endless_model(tmp_path, model_type, max_position_embeddings=32)
    engine = pool.acquire(ModelSpec(name))

    near, too_long, short = (engine.submit("a" * n, Decoding(20)) for n in (29, 32, 2))

    assert (near.result(PATIENCE).cut_off, near.result().completion_tokens) == (True, 3)
    assert short.result(PATIENCE).completion_tokens == 20
    with pytest.raises(PromptError, match=r"32 tokens .* context window of 32"):
        too_long.result(PATIENCE)


@pytest.mark.parametrize(
    ("text", "decoding", "cause"),
    [
        ("", Decoding(4), "empty"),
        ("half a pair \ud83d", Decoding(4), "Unicode"),
        ("Hi", Decoding(0), "max_tokens"),
        ("Hi", Decoding(4, temperature=float("nan")), "temperature"),
        ("Hi", Decoding(4, top_p=1.5), "top_p"),
    ],
)
def test_bad_request_fails_alone(engine: Engine, text: str, decoding: Decoding, cause: str) -> None:
    bad, good = engine.submit(text, decoding), engine.submit("Hi", Decoding(4))

    with pytest.raises(PromptError, match=cause):
        bad.result(PATIENCE)
    assert good.result(PATIENCE).completion_tokens == 4


def test_requests_from_many_threads_each_get_their_own_reply(engine: Engine) -> None:
    texts = [f"Case {number}" for number in range(200)]

    def ask(number: int) -> str:
        return complete(engine, texts[number], Decoding(1 + number % 7)).text

    with ThreadPoolExecutor(24) as threads:
        ragged = list(threads.map(ask, range(len(texts))))

    assert ragged == [
        replies(engine, texts[number : number + 1], Decoding(1 + number % 7))[0]
        for number in range(len(texts))
    ]


def test_cancel_stops_a_request_in_mid_reply(engine: Engine, on_forward: OnForward) -> None:
    started = Event()
    on_forward(started.set)
    future = engine.submit("Hello", FOREVER)
    assert started.wait(PATIENCE)

    assert future.cancel()
    assert wait([future], PATIENCE).done == {future}
    assert complete(engine, "Hello", Decoding(3)).completion_tokens == 3


def test_new_request_does_not_wait_for_a_long_one(pool: ModelPool, tmp_path: Path) -> None:
    engine = pool.acquire(ModelSpec(endless_model(tmp_path)))
    long = engine.submit("Hello", FOREVER)

    assert len({complete(engine, "Hello there", Decoding(5)) for _ in range(3)}) == 1
    assert not long.done()


def test_failure_of_the_model_fails_its_requests_and_the_engine_goes_on(
    engine: Engine, on_forward: OnForward
) -> None:
    errors = [RuntimeError("out of memory")]

    def fail_once() -> None:
        if errors:
            raise errors.pop()

    on_forward(fail_once)

    with pytest.raises(ModelError, match="out of memory"):
        complete(engine, "Hello", Decoding(3))
    assert complete(engine, "Hello", Decoding(3)).completion_tokens == 3


def test_closing_fails_outstanding_and_later_requests(pool: ModelPool, engine: Engine) -> None:
    outstanding = engine.submit("Hello", FOREVER)

    pool.close()

    for future in (outstanding, engine.submit("Hello", FOREVER)):
        with pytest.raises(ModelError, match="unloaded"):
            future.result(PATIENCE)


def test_requests_take_turns_in_a_small_cache(
    pool: ModelPool, tmp_path: Path, limit_memory: Callable[[int], None]
) -> None:
    name = save_model(tmp_path)
    engine = pool.acquire(ModelSpec(name, device="cpu"))
    limit_memory(45_000)

    assert replies(engine, PROMPTS * 2, Decoding(10)) == generate_alone(name, PROMPTS, 10) * 2
    with pytest.raises(PromptError, match="free memory"):
        complete(engine, "a" * 100, Decoding(10))


@pytest.fixture
def tokens_read() -> Iterator[list[int]]:
    """How many tokens each forward pass has embedded."""
    counts: list[int] = []

    def hook(module: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        if isinstance(module, torch.nn.Embedding):
            counts.append(inputs[0].numel())

    with torch.nn.modules.module.register_module_forward_pre_hook(hook):
        yield counts


@pytest.mark.parametrize("freed", [False, True])
def test_next_turn_reads_only_what_is_new_unless_another_model_took_the_room(
    pool: ModelPool, tmp_path: Path, tokens_read: list[int], freed: bool
) -> None:
    name = endless_model(tmp_path / "first")
    engine = pool.acquire(ModelSpec(name))
    history = PROMPTS[1] + complete(engine, PROMPTS[1], Decoding(5)).text
    if freed:
        pool.acquire(ModelSpec(save_model(tmp_path / "second")))
    tokens_read.clear()

    reply = complete(engine, f"{history} And?", Decoding(5)).text

    # A reply's last token has not been read yet.
    assert tokens_read[0] == len(" And?") + (len(history) if freed else 1)
    assert [reply] == generate_alone(name, [f"{history} And?"], 5)


def test_conversations_that_crowd_each_other_out_of_the_cache_keep_their_replies(
    pool: ModelPool, tmp_path: Path, limit_memory: Callable[[int], None]
) -> None:
    name = save_model(tmp_path)
    engine = pool.acquire(ModelSpec(name, device="cpu"))
    limit_memory(70_000)
    texts = PROMPTS

    for turn in range(4):
        answers = replies(engine, texts, Decoding(6))
        assert answers == generate_alone(name, texts, 6)
        texts = [f"{text}{answer} {turn}?" for text, answer in zip(texts, answers, strict=True)]
