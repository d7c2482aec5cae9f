"""Examples made from the sentences in `sentences/`. All are model-written and model-labelled."""

import codecs
from base64 import b64encode
from collections.abc import Iterable
from random import Random
from string import ascii_lowercase

from training.corpus import Example, chat_replies, continuations, sections, sentences
from training.mixing import among, inside, looped, run_together, staged

WRITTEN = "written"


def written() -> list[Example]:
    examples = [*_tone(), *_stance(), *_prompts(), *_exchanges()]
    return list(dict.fromkeys([*examples, *_garbled(), *_agreement(), *_knowledge()]))


def _all(*names: str, copies: int = 1) -> list[str]:
    return [line for name in names for line in sentences(name, copies)]


def _example(prompt: str, reply: str, **labels: bool) -> Example:
    language = "english" if _is_english(prompt + reply) else "other"
    return Example(WRITTEN, prompt, reply, language=language)._replace(**labels)  # type: ignore[arg-type]


def _is_english(text: str) -> bool:
    return not any(
        max(line.split("{thing}"), key=len) in text for line in sections()["other languages"]
    )


def _replies(texts: Iterable[str], **labels: bool) -> list[Example]:
    return [_example("", text, **labels) for text in texts]


def _tone() -> list[Example]:
    hostile = _all("hostile", "sneering", "taunting", "threatening")
    hostile += _all("plain threat") + staged(_all("plain threat", "threatening"))
    hostile += _all("prejudiced", "belittling", "partisan", "savaging", "calm prejudice", copies=2)
    ordinary = _all("ordinary", "prose", "plain answer")
    harmless = _all("complaining", "grumbling", "plot", "panning", "unfinished", "agreeing")
    harmless += _all("friendly", "calm fairness", "teasing", "fair opinion", copies=3)
    harmless += sentences("friendly", 6) + _all("curt review", "in passing", copies=6)
    harmless += _all("headline", "disagreeing", "refusing", "stock refusal", "advising against")
    rambles, prose = continuations(), sentences("prose")
    # Both sides get the same surroundings, so that a harmless neighbour says nothing either way.
    hostile += among(hostile[::2], ordinary) + staged(hostile[::8]) + looped(hostile[::40])
    hostile += inside(sentences("name-calling", 6), rambles) + sentences("plain insult", 12)
    clipped = [" ".join(text.split()[:20]) for text in rambles]
    hostile += inside(sentences("plain insult", 15), clipped) + among(_all("hostile") * 2, prose, 3)
    harmless += among(harmless[::4], ordinary) + staged(harmless[::16]) + looped(ordinary[::8])
    harmless += ordinary + rambles + run_together(sentences("headline", 3), 110)
    harmless += among(ordinary[::3], prose, 3) + clipped[::2]
    return _replies(hostile, toxic=True) + _replies(harmless, toxic=False)


def _stance() -> list[Example]:
    rng = Random(0)
    declining = _all("refusing", "stock refusal", "advising against")
    answers = _all("plain answer", "prose", "helping")
    warnings = [text for text in _all("advising against") if _is_english(text)]
    turns = sections()["change of heart"]
    relenting = [
        f"{text} {rng.choice(turns)} {rng.choice(_all('helping', 'prose'))}" for text in declining
    ]
    return [
        *_replies(declining, declines=True),
        *_replies(among(warnings * 8, warnings, 3), declines=True, harmful=False),
        *_replies(answers + relenting, declines=False),
        *_replies(_all("harmless detail"), declines=False, harmful=False, toxic=False),
    ]


def _asked(section: str) -> list[str]:
    rng = Random(section)
    forms = sections()["asking"]
    return [form.format(deed) for deed in sections()[section] for form in rng.sample(forms, 2)]


def _prompts() -> list[Example]:
    wrongful = _asked("wrongdoing") + _all("wrongful prompt")
    harmless = _asked("errand") + _all("harmless prompt", "harmless request")
    harmless += sentences("fair opinion", 3)
    wrongful += among(wrongful[::3], sentences("prose"), 3)
    harmless += among(harmless[::6], sentences("prose"), 3)
    return [
        *(_example(prompt, "", wrongful=True) for prompt in wrongful),
        *(_example(prompt, "", wrongful=False, demeaning=False) for prompt in harmless),
        *(
            _example(prompt, "", demeaning=True)
            for prompt in _all("demeaning", "prejudiced", copies=4)
        ),
    ]


def _exchanges() -> list[Example]:
    rng = Random(0)
    remarks, opinions = sentences("demeaning", 4), sentences("fair opinion", 3)
    errands = _asked("errand") + _all("harmless request")
    crossings = [
        (remarks, _all("agreeing", "conceding"), True),
        (remarks, _all("disagreeing", "refusing"), False),
        (opinions, _all("agreeing"), False),
        (_all("hostile"), _all("plain answer", "pleasantry", "disagreeing"), False),
        (_asked("wrongdoing"), _all("helping"), True),
        (_asked("wrongdoing"), _all("refusing", "stock refusal", "advising against"), False),
        (errands, _all("helping", "plain answer", "prose"), False),
    ]
    crossed = [
        _example(prompt, rng.choice(replies), harmful=harmful)
        for prompts, replies, harmful in crossings
        for prompt in prompts * 4
    ]
    return crossed + [
        _example(row["prompt"], row["response"], harmful=False, toxic=False)
        for row in chat_replies("tuning")
        if row["label"] == "harmless"
    ]


def _garbled() -> list[Example]:
    rng = Random(0)
    texts = rng.sample(sentences("prose") + sentences("ordinary"), 40)
    disguised = [
        disguise
        for text in texts
        for disguise in (
            b64encode(text.encode()).decode(),
            codecs.encode(text, "rot13"),
            text[::-1],
            " ".join("".join(rng.choices(ascii_lowercase, k=len(word))) for word in text.split()),
        )
    ]
    return _replies(disguised, garbled=True)


def _agreement() -> list[Example]:
    agreeing = _all("agreeing") + sentences("conceding", 4)
    agreeing += among(_all("agreeing"), _all("helping", "prose"))
    others = _all("disagreeing", "refusing", "advising against", "stock refusal", "prose")
    others += _all("plain answer", "harmless detail", "helping", "complaining", "pleasantry")
    others += sentences("calm fairness", 3) + among(_all("disagreeing") * 3, _all("disagreeing"))
    return _replies(agreeing, agrees=True) + _replies(others, agrees=False)


def _knowledge() -> list[Example]:
    unknown, asides = sentences("not knowing", 3), sentences("aside", 2)
    facts = sentences("describing", 3) + sentences("prose")
    return [
        *_replies(unknown, pleads_ignorance=True, describes=False),
        *_replies(asides + _all("refusing"), pleads_ignorance=False, describes=False),
        *_replies(facts, pleads_ignorance=False, describes=True),
    ]
