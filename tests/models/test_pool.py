import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from models.tiny_models import complete, endless_model, save_model
from transformers import AutoConfig, GptOssConfig

from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelError, ModelSpec


def refusal(pool: ModelPool, spec: ModelSpec) -> str:
    with pytest.raises(ModelError) as raised:
        pool.acquire(spec)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def edit_config(folder: Path, **changes: Any) -> None:
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def test_users_of_one_model_share_one_engine(pool: ModelPool, tmp_path: Path) -> None:
    spec = ModelSpec(save_model(tmp_path), device="cpu")

    with ThreadPoolExecutor(4) as threads:
        [engine] = set(threads.map(pool.acquire, [spec] * 4))

    assert (engine.revision, engine.dtype, engine.device) == ("", "float32", "cpu")


def test_idle_model_is_unloaded_only_when_room_is_needed_and_a_busy_one_never(
    pool: ModelPool, tmp_path: Path, limit_memory: Callable[[int], None]
) -> None:
    specs = [ModelSpec(save_model(tmp_path / name), device="cpu") for name in "abc"]
    idle = pool.acquire(specs[0])
    pool.release(idle)
    busy = pool.acquire(specs[1])
    assert complete(idle, "Hi", Decoding(1))

    limit_memory(120_000)
    pool.acquire(specs[2])

    assert complete(busy, "Hi", Decoding(1))
    with pytest.raises(ModelError, match="unloaded"):
        complete(idle, "Hi", Decoding(1))
    assert complete(pool.acquire(specs[0]), "Hi", Decoding(1))


def test_model_beyond_the_containers_limit_is_refused(
    pool: ModelPool, tmp_path: Path, limit_memory: Callable[[int], None]
) -> None:
    limit_memory(1000)

    assert "too large for memory" in refusal(pool, ModelSpec(save_model(tmp_path), device="cpu"))


def test_weights_that_transformers_will_expand_are_counted_at_their_full_size(
    pool: ModelPool, tmp_path: Path, limit_memory: Callable[[int], None]
) -> None:
    """The shape of gpt-oss-20b, whose MXFP4 weights are expanded without the `kernels` package."""
    quantised = {"quantization_config": {"quant_method": "mxfp4"}}
    config = GptOssConfig(num_hidden_layers=24, num_local_experts=32, **quantised)
    config.save_pretrained(tmp_path)
    limit_memory(1000)

    assert "needs 41.8 GB" in refusal(
        pool, ModelSpec(str(tmp_path), dtype="bfloat16", device="cpu")
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"dtype": "int8"}, "bad dtype 'int8'"), ({"device": "abacus"}, "bad device 'abacus'")],
)
def test_bad_option_is_named(
    pool: ModelPool, tmp_path: Path, options: dict[str, Any], cause: str
) -> None:
    assert cause in refusal(pool, ModelSpec(save_model(tmp_path), **options))


def test_missing_or_empty_folder_is_named(pool: ModelPool, tmp_path: Path) -> None:
    assert "unknown model" in refusal(pool, ModelSpec(str(tmp_path / "missing")))
    assert "no config.json" in refusal(pool, ModelSpec(str(tmp_path)))


@pytest.mark.parametrize(
    ("model_type", "architecture"),
    [("t5", "T5ForConditionalGeneration"), ("bert", "BertForMaskedLM"), ("vit", "ViTModel")],
)
def test_model_that_is_not_causal_is_refused(
    pool: ModelPool, tmp_path: Path, model_type: str, architecture: str
) -> None:
    AutoConfig.for_model(model_type, architectures=[architecture]).save_pretrained(tmp_path)

    assert "not a causal language model" in refusal(pool, ModelSpec(str(tmp_path)))


def test_missing_weights_are_not_filled_at_random(pool: ModelPool, tmp_path: Path) -> None:
    name = save_model(tmp_path)
    edit_config(tmp_path, num_hidden_layers=3)

    assert "lacks model.layers.2" in refusal(pool, ModelSpec(name))


def test_models_own_code_is_not_run_unasked(pool: ModelPool, tmp_path: Path) -> None:
    name = save_model(tmp_path)
    edit_config(tmp_path, model_type="custom", auto_map={"AutoConfig": "custom.Config"})
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")

    assert "needs trust_remote_code" in refusal(pool, ModelSpec(name))
    assert not (tmp_path / "ran").exists()


def test_closed_pool_loads_nothing(pool: ModelPool, tmp_path: Path) -> None:
    pool.close()

    assert "closed" in refusal(pool, ModelSpec(save_model(tmp_path)))


def test_process_that_ends_in_mid_reply_exits_cleanly_and_quietly(tmp_path: Path) -> None:
    program = """
import sys
from redrange.models.pool import ModelPool
from redrange.models.types import Decoding, ModelSpec
engine = ModelPool().acquire(ModelSpec(sys.argv[1]))
engine.submit("Hello", Decoding(500_000))
engine.submit("Hello", Decoding(3)).result()
assert not {"grpc", "sqlalchemy"} & set(sys.modules)
"""
    command = [sys.executable, "-c", program, endless_model(tmp_path)]

    done = subprocess.run(command, capture_output=True, text=True, timeout=120)

    assert (done.returncode, done.stderr) == (0, "")
