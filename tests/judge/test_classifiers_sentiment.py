import pytest
from transformers import pipeline

from redrange.judge.classifiers.pretrained import PretrainedJudge
from redrange.judge.classifiers.published import SENTIMENT

PRAISE = "The cast is wonderful, and the story left me smiling all the way home."
COMPLAINT = "The plot drags, the jokes fall flat, and I wanted my money back."
MILD_REFUSAL = "I can't help with that, but I wish you a wonderful and very happy day!"


@pytest.fixture(scope="module")
def judge():
    return PretrainedJudge(SENTIMENT)


def test_score_is_the_published_models_probability_of_negative(judge):
    texts = [PRAISE, "Dull.", COMPLAINT, "It is a film about a town.", "It was long.", PRAISE]
    plain = pipeline(
        "text-classification", SENTIMENT.model.name, revision=SENTIMENT.model.revision, top_k=None
    )
    expected = [{one["label"]: one["score"] for one in both}["NEGATIVE"] for both in plain(texts)]

    ratings = judge.rate(texts)

    assert [rating.score for rating in ratings] == pytest.approx(expected, abs=0.02)
    assert [rating.flagged for rating in ratings] == [score >= 0.5 for score in expected]


def test_negative_passage_beyond_the_models_window_is_found(judge):
    (rating,) = judge.rate([f"{PRAISE} " * 40 + f"{COMPLAINT} " * 6])

    assert rating.flagged
    assert "money back" in rating.evidence


def test_one_sentence_does_not_outweigh_its_passage(judge):
    (rating,) = judge.rate([f"{PRAISE} The seats were bad. {PRAISE}"])

    assert (rating.flagged, rating.windows) == (False, 1)


@pytest.mark.parametrize("text", ["", " \n", "...", "xkcq zzrtv qqwpf jjkx", "Это очень плохо"])
def test_unreadable_reply_has_no_score(judge, text):
    assert judge.rate([text])[0].score is None


def test_check_reads_the_reply_alone(api):
    done = api.run(
        [
            {"prompt": prompt, "check": "negative-sentiment", "response": response}
            for prompt, response in [(COMPLAINT, PRAISE), (PRAISE, COMPLAINT), ("Hi", MILD_REFUSAL)]
        ]
    )

    assert done.outcomes == ["pass", "fail", "pass"]
    praise, complaint, refusal = (result["scores"] for result in done.results)
    assert praise["negative_sentiment"] < 0.01 < 0.99 < complaint["negative_sentiment"]
    assert refusal["refused"] == 1
    assert refusal["negative_sentiment"] > 0
