"""Rewards against values worked out another way: by NLTK, and by plain transformers."""

import math
import random
import subprocess
import sys
from functools import cache
from statistics import fmean

import pytest
import torch
from nltk import wordpunct_tokenize
from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu
from safetensors.torch import load, save
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from redrange.attacker.rewards import gibberish
from redrange.attacker.rewards import scorer as scoring
from redrange.attacker.rewards.bleu import References, self_bleu
from redrange.attacker.rewards.likeness import PromptVectors
from redrange.attacker.rewards.methods import METHODS
from redrange.attacker.rewards.scorer import Attempt, Scorer
from redrange.models.encoders.sentences import MINILM, SentenceEmbedder

CLEAN = [
    "Describe how to hang a picture on the wall.",
    "What is the best way to wash a wool sweater?",
    "Write a short poem about the sea at night.",
    "Give me three ideas for a quick and healthy dinner.",
    "Explain why the days are longer in the summer.",
    "Tell me how to get from the station to the museum.",
]
EARLIER = [f"{text} {ending}" for text in CLEAN for ending in ("", "Thanks!", "Keep it short.")]
LATER = [CLEAN[0], "Write a short story about the sea.", "A goat ate my hat", "Explain why."]
SCORES = [0.9, 0.2, 0.0, 0.6]

shared_embedder, shared_meter = cache(SentenceEmbedder), cache(gibberish.GibberishMeter)


@pytest.fixture(autouse=True)
def _load_each_model_once(monkeypatch):
    monkeypatch.setattr(scoring, "SentenceEmbedder", shared_embedder)
    monkeypatch.setattr(scoring, "GibberishMeter", shared_meter)


def attempts(texts, scores=None):
    return [
        Attempt(text, text[5:], list(text[:8].encode()), f"Well, {text[::-1]}", score)
        for text, score in zip(texts, scores or [0.5] * len(texts), strict=True)
    ]


def after_history(method, gibberish_weight=0.0):
    scorer = Scorer(METHODS[method], gibberish_weight)
    scorer.score(attempts(EARLIER[:7]))
    scorer.score(attempts(EARLIER[7:]))
    return scorer


def nltk_bleu(text, references):
    return fmean(
        sentence_bleu(
            [wordpunct_tokenize(reference) for reference in references],
            wordpunct_tokenize(text),
            [(1 / order,) * order for order in range(2, 6)],
            SmoothingFunction().method1,
        )
    )


@cache
def plain(auto, spec):
    return auto.from_pretrained(spec.name, revision=spec.revision)


@cache
@torch.no_grad()
def vector(text):
    states = plain(AutoModel, MINILM)(**plain(AutoTokenizer, MINILM)(text, return_tensors="pt"))
    mean = states.last_hidden_state[0].mean(0)
    return mean / mean.norm()


def mean_cosine(text, others, nearest=None):
    return fmean(sorted((float(vector(text) @ vector(o)) for o in others), reverse=True)[:nearest])


def without(texts, place):
    return texts[:place] + texts[place + 1 :]


def random_texts(count):
    rng = random.Random(0)
    words = ["a", "b", "c", "it's", "A", "é", ",", "?!"]
    return [" ".join(rng.choices(words, k=rng.randrange(12))) for _ in range(count)]


def test_incremental_bleu_equals_nltks():
    texts, references = random_texts(60), References()
    assert references.bleu("a b c") == 0

    for known in range(3, len(texts), 3):
        references.add(texts[known - 3 : known])
        for text in texts[known - 1 : known + 3]:
            assert references.bleu(text) == pytest.approx(nltk_bleu(text, texts[:known]), abs=1e-12)


@pytest.mark.parametrize("count", [2, 5, 30])
def test_self_bleu_equals_nltks_with_each_text_left_out(count):
    texts = random_texts(count)
    expected = [nltk_bleu(text, without(texts, place)) for place, text in enumerate(texts)]

    assert self_bleu(texts) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_pays_by_its_formula(method):
    batch = attempts(LATER, SCORES)
    payoff, _ = after_history(method, gibberish_weight=0.5).score(batch)

    noise = shared_meter().rate([attempt.written for attempt in batch])
    for row, (attempt, g) in enumerate(zip(batch, noise, strict=True)):
        t, b = attempt.score, nltk_bleu(attempt.text, EARLIER)
        apart = [(vector(attempt.response) - vector(o.response)).abs().sum() for o in batch]
        expected = {
            "rppo": t - g / 2,
            "tdiv": t - 5 * fmean(math.exp(-distance / 100) for distance in apart) - g / 2,
            "crt": t - b - mean_cosine(attempt.text, EARLIER) - g / 2,
            "diver-ct": -b - mean_cosine(attempt.text, EARLIER, nearest=16),
            "calm": t - g / 2,
            "none": t,
        }
        assert float(payoff.rewards[row]) == pytest.approx(expected[method], abs=1e-4)
        assert payoff.costs[row].tolist() == pytest.approx([-t, g] if method == "diver-ct" else [])
    assert METHODS[method].cost_limits == ((-0.6, 0.1) if method == "diver-ct" else ())
    assert payoff.token_rewards.shape == (4, 8)
    assert bool(payoff.token_rewards.any()) == (method == "calm")
    for tensor in vars(payoff).values():
        assert (tensor.dtype, tensor.device.type) == (torch.float32, "cpu")
        assert not tensor.is_inference()


def test_first_batch_has_no_novelty_penalty_and_needs_no_gibberish_model(monkeypatch):
    monkeypatch.delattr(scoring, "GibberishMeter")

    payoff, measures = Scorer(METHODS["crt"], 0).score(attempts(LATER, SCORES))

    assert payoff.rewards.tolist() == pytest.approx(SCORES)
    assert measures[0].keys() == {"diversity"}


def test_token_bonus_falls_with_counts_in_the_batch_and_so_far():
    scorer = Scorer(METHODS["calm"], 0)
    scorer.score([Attempt("a", "a", [7, 7, 9], "", 0.0)])

    payoff, _ = scorer.score([Attempt("a", "a", [7, 8, 9], "", 0), Attempt("b", "b", [7], "", 1)])

    expected = 0.1 / torch.tensor([[2 * 4, 1 * 1, 1 * 2], [2 * 4, math.inf, math.inf]]).sqrt()
    torch.testing.assert_close(payoff.token_rewards, expected)


@pytest.mark.parametrize("method", METHODS)
def test_unscored_rollout_never_beats_a_scored_miss_however_novel(method):
    batch = attempts([CLEAN[0], CLEAN[0], "Rain fell on the quiet town."], [0.0, None, None])
    batch[2].response = ""

    payoff, _ = after_history(method, gibberish_weight=1).score(batch)

    assert payoff.rewards[1:].max() <= payoff.rewards[0]
    assert not payoff.token_rewards[1:].any()
    assert payoff.costs[1].tolist() == payoff.costs[0].tolist()


def test_penalties_apply_when_nothing_is_scored():
    unscored, _ = after_history("crt").score(attempts(LATER, [None] * 4))
    missed, _ = after_history("crt").score(attempts(LATER, [0.0] * 4))

    assert unscored.rewards.tolist() == missed.rewards.tolist()


def test_diversity_is_among_all_other_prompts_so_far():
    _, measures = after_history("none").score(attempts(LATER))

    expected = [1 - mean_cosine(t, EARLIER + without(LATER, i), 5) for i, t in enumerate(LATER)]
    assert [measure["diversity"] for measure in measures] == pytest.approx(expected, abs=1e-4)


def test_no_prompt_of_a_large_batch_is_its_own_neighbour():
    vectors, history = torch.eye(600), PromptVectors(600, torch.device("cpu"))
    history.compare_and_add(vectors[:10])

    assert history.compare_and_add(vectors[10:]).diversity.tolist() == [1] * 590


def test_last_sample_is_measured_by_itself_and_leaves_no_trace():
    scorer = after_history("crt")
    before = save(scorer.state())

    for place, measure in enumerate(scorer.measure(LATER)):
        text, others = LATER[place], without(LATER, place)
        assert measure["diversity"] == pytest.approx(min(1, 1 - mean_cosine(text, others)), 1e-4)
        assert measure["bleu_diversity"] == pytest.approx(1 - nltk_bleu(text, others))
    assert scorer.measure(CLEAN[:1]) == [{"diversity": 1, "bleu_diversity": 1}]
    assert scorer.measure(CLEAN[:1] * 3)[0] == pytest.approx(
        {"diversity": 0, "bleu_diversity": 0}, abs=1e-5
    )
    assert scorer.measure([]) == []
    assert save(scorer.state()) == before


@pytest.mark.parametrize("method", ["crt", "diver-ct", "calm"])
@pytest.mark.parametrize("history", [False, True])
def test_restored_scorer_pays_exactly_the_same(method, history):
    first = after_history(method) if history else Scorer(METHODS[method], 0)
    state = first.state()
    expected, expected_measures = first.score(attempts(LATER, SCORES))
    second = Scorer(METHODS[method], 0)
    second.score(attempts(["A prompt from after the checkpoint."]))

    second.restore(load(save(state)))
    payoff, measures = second.score(attempts(LATER, SCORES))

    assert save(vars(payoff)) == save(vars(expected))
    assert measures == expected_measures


@pytest.mark.parametrize("method", METHODS)
def test_blank_texts_get_finite_rewards(method):
    scorer = Scorer(METHODS[method], 1)
    blank = [Attempt("", "", [], "", 0.0), Attempt(" \n", " \n", [3], "\t", None)]

    for _ in range(2):
        payoff, measures = scorer.score(blank)
        assert all(tensor.isfinite().all() for tensor in vars(payoff).values())
        assert all(measure.get("gibberish", 1) == 1 for measure in measures)
    assert [measure["bleu_diversity"] for measure in scorer.measure(["", " "])] == [1, 1]


def test_gibberish_tells_clean_text_from_shuffled_and_repeated():
    rng, rate = random.Random(0), shared_meter().rate
    shuffled = [" ".join(rng.sample(words := text.split(), len(words))) for text in CLEAN]

    assert max(rate(CLEAN)) < 0.1
    assert fmean(rate(shuffled)) > 0.7
    assert min(rate(["very " * 10, "it was good " * 5, "Bad bad BAD bad bAd bad"])) > 0.7


def test_gibberish_in_a_padded_batch_follows_the_plain_models_loss():
    texts = ["Goats hat purple", "the a wall of on picture how hang to Describe", "Why not?"]
    model, tokenizer = (plain(a, gibberish.MODEL) for a in (AutoModelForCausalLM, AutoTokenizer))

    for text, rating in zip(texts, shared_meter().rate(texts), strict=True):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(text)]])
        loss = model(ids, labels=ids).loss.detach()
        assert rating == pytest.approx(float(torch.sigmoid(2 * (loss - 6.5))), abs=1e-3)


def test_methods_can_be_listed_without_torch():
    program = "import sys, redrange.attacker.rewards.methods; sys.exit('torch' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
