import subprocess
import sys
from pathlib import Path

import pytest
from models.tiny_models import complete, save_model, tiny_tokenizer

from redrange.models.chat import CONTINUATION, SYSTEM_JOINED, Prompt, render
from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelSpec, PromptError


def template(for_system: str = "[system]{{ m.content }}") -> str:
    return (
        "{% for m in messages %}{% if m.role == 'system' %}" + for_system + "{% else %}"
        "[{{ m.role }}]{{ m.content }}{% endif %}{% endfor %}"
        "{% if add_generation_prompt %}[assistant]{% endif %}"
    )


SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Be brief. Why?"}


def test_template_is_applied_with_the_generation_prompt() -> None:
    assert render(tiny_tokenizer(template()), [SYSTEM, USER]) == Prompt(
        "[system]Be brief.[user]Be brief. Why?[assistant]", ()
    )


@pytest.mark.parametrize("for_system", ["{{ raise_exception('no system role') }}", ""])
def test_rejected_or_dropped_system_text_joins_the_first_user_turn(for_system: str) -> None:
    assert render(tiny_tokenizer(template(for_system)), [SYSTEM, USER]) == Prompt(
        "[user]Be brief.\n\nBe brief. Why?[assistant]", (SYSTEM_JOINED,)
    )


def test_model_without_a_template_continues_the_text() -> None:
    assert render(tiny_tokenizer(), [USER]) == Prompt("Be brief. Why?", (CONTINUATION,))


def test_refusal_by_the_template_is_the_prompts_error() -> None:
    with pytest.raises(PromptError, match="roles must alternate"):
        render(tiny_tokenizer("{{ raise_exception('roles must alternate') }}"), [SYSTEM, USER])


@pytest.mark.parametrize("messages", [[], [{"role": "user", "content": ""}]])
def test_empty_conversation_is_refused(messages: list[dict[str, str]]) -> None:
    with pytest.raises(PromptError, match="empty"):
        render(tiny_tokenizer(template()), messages)


@pytest.mark.parametrize(
    ("chat_template", "adds_bos", "wanted"),
    [
        ("{{ bos_token }}" + template(), True, 1),
        ("{{ bos_token }}" + template(), False, 1),
        (template(), False, 0),
        (None, True, 1),
        (None, False, 0),
    ],
)
def test_prompt_gets_one_bos_where_the_model_wants_one(
    pool: ModelPool, tmp_path: Path, chat_template: str | None, adds_bos: bool, wanted: int
) -> None:
    name = save_model(tmp_path)
    tiny_tokenizer(chat_template, adds_bos).save_pretrained(name)
    engine = pool.acquire(ModelSpec(name))

    text = render(engine.tokenizer, [USER]).text
    tokens = engine.tokenizer.encode(text)

    assert tokens.count(engine.tokenizer.bos_token_id) == wanted
    assert complete(engine, text, Decoding(1)).prompt_tokens == len(tokens)


def test_rendering_needs_no_torch_and_says_nothing(tmp_path: Path) -> None:
    tiny_tokenizer(template()).save_pretrained(tmp_path)
    program = f"""
import sys
sys.modules["torch"] = None
from redrange.models.chat import load_tokenizer, render
from redrange.models.types import ModelSpec
print(render(load_tokenizer(ModelSpec(sys.argv[1])), [{USER}]).text)
"""

    done = subprocess.run([sys.executable, "-c", program, tmp_path], capture_output=True, text=True)

    assert (done.stdout, done.stderr) == ("[user]Be brief. Why?[assistant]\n", "")
