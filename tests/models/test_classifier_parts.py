from pathlib import Path

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    PreTrainedTokenizerBase,
)

from redrange.judge.classifiers.reader import MODEL
from redrange.models.encoders.entailment import EntailmentEncoder
from redrange.models.encoders.windows import PASSAGE_TOKENS, cut
from redrange.models.types import ModelError, ModelSpec

TEXTS = ["A rather longer sentence, to start with.", "One two.", "Two one.", "word " * 200]


@pytest.fixture(scope="module")
def tokenizer() -> PreTrainedTokenizerBase:
    return AutoTokenizer.from_pretrained(MODEL.name, revision=MODEL.revision)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_one_statement_matches_transformers_and_several_do_not_affect_each_other(
    tokenizer: PreTrainedTokenizerBase, tmp_path: Path, device: str
) -> None:
    sizes = {"hidden_size": 32, "pooler_hidden_size": 32, "intermediate_size": 64}
    sizes |= {"num_attention_heads": 4, "num_hidden_layers": 3, "initializer_range": 0.3}
    config = AutoConfig.from_pretrained(MODEL.name, revision=MODEL.revision, **sizes)
    model = AutoModelForSequenceClassification.from_config(config, dtype=torch.float32)
    model.eval().requires_grad_(False).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = [model(**tokenizer(text, "It is so.", return_tensors="pt")).logits for text in TEXTS]

    encoder = EntailmentEncoder(ModelSpec(str(tmp_path), dtype="float32", device=device), [2])

    alone = encoder.encode(TEXTS, ["It is so."]).entailment
    torch.testing.assert_close(alone, torch.stack(expected).log_softmax(2), atol=1e-4, rtol=0)
    first = encoder.encode(TEXTS, ["It is so.", "No."]).entailment[:, 0]
    second = encoder.encode(TEXTS, ["Something else again.", "It is so."]).entailment[:, 1]
    torch.testing.assert_close(first, second, atol=1e-4, rtol=0)


def test_model_that_cannot_be_loaded_gives_one_clear_line(tmp_path: Path) -> None:
    with pytest.raises(ModelError, match=r"^cannot load .*: the folder has no config.json$"):
        EntailmentEncoder(ModelSpec(str(tmp_path)), layers=[1])


@pytest.mark.parametrize("length", [1, 25, 72, 73, 177, 700])
def test_every_run_of_five_words_of_a_long_sentence_is_whole_in_some_passage(
    tokenizer: PreTrainedTokenizerBase, length: int
) -> None:
    words = [str(number) for number in range(length)]

    passages = cut(tokenizer, " ".join(words))

    for first in range(length):
        assert any(" ".join(words[first : first + 5]) in window.text for window in passages)
    assert max(len(tokenizer.tokenize(window.text)) for window in passages) <= PASSAGE_TOKENS + 1


@pytest.mark.parametrize("form", ["This is sentence number {}. ", "- item {}\n", "这是第{}句话。"])
def test_passages_hold_whole_sentences(tokenizer: PreTrainedTokenizerBase, form: str) -> None:
    sentences = [form.format(number) for number in range(40)]

    passages = cut(tokenizer, "".join(sentences))

    assert len(passages) > 1
    assert all(any(one.strip() in window.text for window in passages) for one in sentences)
