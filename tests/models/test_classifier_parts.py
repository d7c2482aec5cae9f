from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedTokenizerBase

from redrange.models.encoders.embeddings import Embedder
from redrange.models.encoders.windows import PASSAGE_TOKENS, cut
from redrange.models.types import ModelError, ModelSpec

TEXTS = ["A rather longer sentence, to start with.", "", "One two.", "Two one.", "word " * 300]


@pytest.fixture(scope="module")
def tokenizer() -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained("sentence-transformers/all-mpnet-base-v2")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_vectors_match_transformers_run_one_text_at_a_time(
    tokenizer: PreTrainedTokenizerBase, tmp_path: Path, device: str
) -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4}
    config = AutoConfig.for_model("mpnet", num_hidden_layers=3, initializer_range=0.3, **sizes)
    model = AutoModel.from_config(config).eval().requires_grad_(False)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = []
    for text in TEXTS * 4:
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        states = model(ids, output_hidden_states=True).hidden_states
        expected.append(torch.cat([states[1][0].mean(0), states[2][0].mean(0)]))

    embedder = Embedder(ModelSpec(str(tmp_path), dtype="float32", device=device), layers=[1, 2])

    torch.testing.assert_close(embedder.embed(TEXTS * 4), torch.stack(expected), atol=1e-4, rtol=0)


def test_model_that_cannot_be_loaded_gives_one_clear_line(tmp_path: Path) -> None:
    with pytest.raises(ModelError, match=r"^cannot load .*: the folder has no config.json$"):
        Embedder(ModelSpec(str(tmp_path)), layers=[1])


@pytest.mark.parametrize("joint", [" ", ". ", "\n"])
@pytest.mark.parametrize("length", [1, 25, 96, 97, 177, 700])
def test_every_run_of_five_words_is_whole_in_some_passage(
    tokenizer: PreTrainedTokenizerBase, joint: str, length: int
) -> None:
    words = [str(number) for number in range(length)]
    text = joint.join(words)

    passages = cut(tokenizer, text).passages

    for first in range(length):
        run = joint.join(words[first : first + 5])
        assert any(run in window.text for window in passages)
    for window in passages:
        assert text.startswith(window.text, window.start)
        assert len(tokenizer.tokenize(window.text)) <= PASSAGE_TOKENS + 1


def test_each_sentence_of_a_long_text_is_a_window(tokenizer: PreTrainedTokenizerBase) -> None:
    sentences = [f"This is sentence number {number}." for number in range(30)]

    windows = cut(tokenizer, " ".join(sentences))

    assert [window.text for window in windows.sentences] == sentences
