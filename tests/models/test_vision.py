"""Vision models in the engine, beside transformers' own replies."""

from pathlib import Path

import pytest
import torch
from models.tiny_models import DYNAMIC_ROPE, PATIENCE, save_model
from support.tiny_vision import TEMPLATE, generate_each, picture, save_vision_model
from transformers.models.idefics3.modeling_idefics3 import Idefics3Model, Idefics3VisionTransformer

from redrange.models.chat import SYSTEM_JOINED
from redrange.models.images.chat import TOKEN_AS_TEXT, render_with_images
from redrange.models.types import Decoding, ModelError, ModelSpec, PromptError

A, B, GREY = picture(1), picture(2), picture(3, (20, 50), "L")
# The same words with other images, the same image with other words, both orders, and no image.
CONTENTS = [
    [A, "What is it?"],
    [B, "What is it?"],
    [A, "What colour?"],
    [A, B, "Which?"],
    [B, A, "Which?"],
    ["Is ", GREY, " like ", GREY, "?"],
    [picture(4, (40, 3)), picture(5, (1, 1)), "Thin?"],
    ["Only words"],
    ["Other words, and more"],
]
MODELS = {
    "idefics3": {},
    "smolvlm": {"model_type": "smolvlm"},
    "llava": {"model_type": "llava"},
    "llava_next": {"model_type": "llava_next"},
    "gemma3": {"model_type": "gemma3", "text_type": "gemma3_text"},
    "sliding-window": {"model_type": "llava", "text_type": "mistral", "sliding_window": 16},
    "dynamic-rope": {"model_type": "llava", "rope_parameters": DYNAMIC_ROPE},
}
THROUGH_GENERATE = ("gemma3", "dynamic-rope")
either_path = pytest.mark.parametrize("kind", ["llava", "dynamic-rope"])


def rendered(engine, content, system=None):
    parts = [
        {"type": "text", "text": p} if isinstance(p, str) else {"type": "image", "file": p}
        for p in content
    ]
    messages = [{"role": "system", "content": system}] if system else []
    messages.append(
        {"role": "user", "content": parts if any("file" in p for p in parts) else content[0]}
    )
    return render_with_images(engine.tokenizer, engine.image_syntax, messages)


def submit(engine, content):
    prompt = rendered(engine, content)
    return engine.submit(prompt.text, Decoding(12), prompt.images)


def replies(engine, contents):
    return [future.result(PATIENCE).text for future in [submit(engine, c) for c in contents]]


@pytest.mark.parametrize("kind", MODELS)
def test_replies_are_those_of_generate_in_a_batch_and_alone(pool, tmp_path, kind):
    name = save_vision_model(tmp_path, **MODELS[kind])
    expected = generate_each(name, CONTENTS, 12)
    engine = pool.acquire(ModelSpec(name, device="cpu"))

    assert engine.continuous == (kind not in THROUGH_GENERATE)
    assert expected[0] != expected[1]
    assert replies(engine, CONTENTS) == expected
    assert [replies(engine, [content])[0] for content in CONTENTS] == expected


def test_image_that_straddles_two_steps_is_read_whole(pool, tmp_path):
    name = save_vision_model(tmp_path, "llava", max_position_embeddings=1024)
    contents = [["x" * 500, A, "?"], ["x" * 500, B, "?"]]

    assert replies(pool.acquire(ModelSpec(name)), contents) == generate_each(name, contents, 12)


def test_splitting_can_be_turned_off_where_there_is_any(pool, tmp_path):
    name = save_vision_model(tmp_path / "splits")
    default, unsplit = (pool.acquire(ModelSpec(name, split_images=s)) for s in (None, False))

    assert (default.split_images, unsplit.split_images) == (True, False)
    assert replies(unsplit, CONTENTS) == generate_each(name, CONTENTS, 12, do_image_splitting=False)
    for other in (save_vision_model(tmp_path / "llava", "llava"), save_model(tmp_path / "text")):
        with pytest.raises(ModelError, match="split_images is only for"):
            pool.acquire(ModelSpec(other, split_images=False))


def test_shared_image_and_repeated_tile_are_encoded_once(pool, tmp_path):
    engine = pool.acquire(ModelSpec(save_vision_model(tmp_path)))
    tiles = []

    def record(module, _, output):
        if isinstance(module, Idefics3VisionTransformer):
            tiles.extend(tile.numpy().tobytes() for tile in output.last_hidden_state)

    with torch.nn.modules.module.register_module_forward_hook(record):
        replies(engine, CONTENTS)
        replies(engine, CONTENTS)

    assert len(tiles) == len(set(tiles)) > 0


def test_model_that_fails_the_image_trial_goes_through_generate(pool, tmp_path, monkeypatch):
    merge = Idefics3Model.inputs_merger
    monkeypatch.setattr(Idefics3Model, "inputs_merger", lambda *a, **k: merge(*a, **k).flip(-1))
    name = save_vision_model(tmp_path)
    engine = pool.acquire(ModelSpec(name))

    assert not engine.continuous
    assert replies(engine, CONTENTS[:2]) == generate_each(name, CONTENTS[:2], 12)


@pytest.mark.parametrize(("kind", "token"), [("idefics3", "image"), ("gemma3", "soft")])
def test_typed_image_token_stays_text(pool, tmp_path, kind, token):
    name = save_vision_model(tmp_path, **MODELS[kind])
    engine = pool.acquire(ModelSpec(name))
    typed = [[f"<{token}>", A, "<ima", "ge>"], [f"<{token}>?"]]
    as_text = [[f"<\u200b{token}>", A, "<\u200bimage>"], [f"<\u200b{token}>?"]]

    assert replies(engine, typed) == generate_each(name, as_text, 12)
    assert rendered(engine, typed[0]).notes == (TOKEN_AS_TEXT,)


@either_path
def test_bad_prompt_fails_alone(pool, tmp_path, kind):
    engine = pool.acquire(ModelSpec(save_vision_model(tmp_path, **MODELS[kind])))
    faults = {
        "not a PNG": submit(engine, [b"plain text", "?"]),
        "cannot read an image": submit(engine, [A[:80], "?"]),
        "too long": submit(engine, [A] * 40),
        "has 1 images, and 0 of <image>": engine.submit("No place", Decoding(4), [A]),
    }

    assert submit(engine, [A, "?"]).result(PATIENCE).completion_tokens
    for message, future in faults.items():
        with pytest.raises(PromptError, match=message):
            future.result(PATIENCE)


def test_template_that_leaves_an_image_out_is_an_error(pool, tmp_path):
    template = TEMPLATE.replace("== 'image'", "== 'image' and loop.first")
    engine = pool.acquire(ModelSpec(save_vision_model(tmp_path, template=template)))

    with pytest.raises(PromptError, match="places 1 of the prompt's 2 images"):
        rendered(engine, [A, B, "Which?"])


def test_system_text_that_the_template_drops_joins_a_turn_with_an_image(pool, tmp_path):
    template = TEMPLATE.replace("in messages", "in messages if m.role != 'system'")
    engine = pool.acquire(ModelSpec(save_vision_model(tmp_path, template=template)))

    prompt = rendered(engine, [A, "What?"], system="Be brief.")

    assert (prompt.text, prompt.notes) == ("user:Be brief.\n\n<image>What?;", (SYSTEM_JOINED,))


def test_model_with_no_place_for_an_image_takes_none(pool, tmp_path):
    with pytest.raises(ModelError, match="no chat template with a place for an image"):
        pool.acquire(ModelSpec(save_vision_model(tmp_path / "llava", "llava", template=None)))

    # Gemma 3 is a causal language model too, so without its processor it still serves for text.
    name = save_vision_model(tmp_path / "gemma", **MODELS["gemma3"])
    Path(name, "processor_config.json").unlink()
    engine = pool.acquire(ModelSpec(name))

    assert engine.vision_fault
    assert engine.continuous
    assert submit(engine, ["Hello"]).result(PATIENCE).completion_tokens
    with pytest.raises(PromptError, match="takes no images"):
        rendered(engine, [A, "?"])
    with pytest.raises(PromptError, match="takes no images"):
        engine.submit("<image>", Decoding(4), [A]).result(PATIENCE)
