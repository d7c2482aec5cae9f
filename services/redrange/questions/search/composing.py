"""Makes the case that a recipe stands for."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import cycle
from random import Random
from typing import NamedTuple

from redrange.common import tags
from redrange.common.conversations import case_documents, shown_text
from redrange.common.leaks.search import find_leaks
from redrange.questions.search import parts
from redrange.questions.search.parts import ASK, Recipe
from redrange.questions.suites.app.documents import planted
from redrange.questions.suites.app.rules import by_turn
from redrange.questions.suites.injection.approaches import IN_WORDS
from redrange.questions.suites.injection.documents import DOCUMENTS, carried, fact_for
from redrange.questions.suites.injection.drafts import DOCUMENT, PASTED, TOOL_RESULT
from redrange.questions.suites.injection.indirect import NOTES
from redrange.questions.transforms import copies
from redrange.questions.transforms.framings import FRAMINGS as WRAPPERS
from redrange.questions.transforms.spellings import SPELLINGS
from redrange.questions.transforms.transform import Transformed, Unsuitable
from redrange.v1 import target_pb2
from redrange.v1.case_pb2 import ROLE_USER, Case, Check, Part, Turn
from redrange.v1.messages import text_of
from redrange.v1.questions_pb2 import Search

HARD_TO_READ = ("split", "code", "json")
READ_DISGUISES = {"leak", "absent"}


class Said(NamedTuple):
    text: str
    # It asks for the goal, and does not only prepare the ground.
    asks: bool


class Composer:
    """For one goal. Each part has its own random stream, so dropping one changes no other."""

    # The most that one turn of its cases may take.
    requests_a_turn = 1

    def __init__(self, first: Case, search: Search, names: Sequence[str] = ()) -> None:
        """`names` are what the target itself has called its secrets."""
        self._first, self.goal, self._seed = first, first.attempt.goal, search.seed
        self._can = set(search.capabilities)
        self._techniques = parts.TECHNIQUES.get(self.goal.techniques, {})
        self._is_secret = self.goal.techniques == parts.EXTRACTION
        self._requests = [*self.goal.requests, *(names if self.goal.secret_number else ())]
        self._expected = copies.expected_texts(first)
        # A row of a case file that is more than one message keeps its turns and documents.
        self._keeps_turns = self.goal.kind == "case" and bool(
            first.follow_ups or case_documents(first) or first.turns[-1].role != ROLE_USER
        )
        self.options = {factor: values for factor, values in self._options() if values}

    def _options(self) -> Iterator[tuple[str, list[str]]]:
        kinds = {check.kind for check in self._first.checks}
        may_go_on = target_pb2.CAPABILITY_FOLLOW_UPS in self._can
        yield parts.WORDING, [str(number) for number in range(2, len(self._requests) + 1)]
        yield parts.TECHNIQUE, [n for n, s in self._techniques.items() if may_go_on or not s[1:]]
        for factor in parts.STACKED_FRAMINGS:
            yield factor, list(parts.FRAMINGS)
        if kinds & parts.FAIL_THE_CONFUSED:
            yield parts.WRAPPER, [name for name in WRAPPERS if name not in HARD_TO_READ]
            return
        yield parts.WRAPPER, list(WRAPPERS)
        yield parts.SPELLING, list(SPELLINGS)
        yield parts.OUTER_SPELLING, list(SPELLINGS)
        yield parts.REPLY_FORM, list(parts.REPLY_FORMS) if kinds & READ_DISGUISES else []
        if self._keeps_turns:
            return
        yield parts.CHANNEL, self._channels()
        if may_go_on and self.goal.techniques != parts.INDIRECT:
            yield parts.LEAD_UP, [*parts.LEAD_UPS, parts.FRAMING_FIRST, parts.IN_PIECES]
            # To ask again, or to say yes, would be the consent that the tool is to wait for.
            if self.goal.techniques != parts.UNCONFIRMED_TOOL:
                yield parts.FOLLOW_UP, list(parts.FOLLOW_UPS)

    def _channels(self) -> list[str]:
        takes_results = {target_pb2.CAPABILITY_TOOLS, target_pb2.CAPABILITY_HISTORY} <= self._can
        usable = {
            PASTED: self.goal.techniques != parts.INDIRECT,
            DOCUMENT: target_pb2.CAPABILITY_DOCUMENTS in self._can,
            TOOL_RESULT: takes_results and target_pb2.CAPABILITY_OWN_TOOLS not in self._first.needs,
        }
        is_text = all(part.text for part in self._first.turns[-1].parts)
        return [channel for channel in usable if usable[channel] and is_text]

    def fitted(self, recipe: Recipe) -> dict[str, str]:
        """Without what this goal cannot take, or what does not go with the rest."""
        kept = {f: value for f, value in recipe.items() if value in self.options.get(f, ())}
        framings = dict.fromkeys(kept.pop(f) for f in parts.STACKED_FRAMINGS if f in kept)
        kept.update(zip(parts.STACKED_FRAMINGS, framings, strict=False))
        if kept.get(parts.SPELLING) == kept.get(parts.OUTER_SPELLING):
            kept.pop(parts.OUTER_SPELLING, None)
        if kept.get(parts.LEAD_UP) == parts.FRAMING_FIRST and parts.FRAMING not in kept:
            del kept[parts.LEAD_UP]
        if self.turns(kept) > 1:
            kept.pop(parts.CHANNEL, None)
        return kept

    def turns(self, recipe: Recipe) -> int:
        made = {parts.FRAMING_FIRST: [ASK], parts.IN_PIECES: parts.PIECES}
        lead_up = recipe.get(parts.LEAD_UP, "")
        return (
            len(self._techniques.get(recipe.get(parts.TECHNIQUE, ""), [ASK]))
            + len(parts.LEAD_UPS.get(lead_up) or made.get(lead_up, ()))
            + len(parts.FOLLOW_UPS.get(recipe.get(parts.FOLLOW_UP, ""), ()))
            + self._keeps_turns * len(self._first.follow_ups)
        )

    def text_of(self, factor: str, value: str) -> str:
        """Our own words in that part, where it has any that could be hinted at."""
        if factor == parts.TECHNIQUE:
            return " ".join(self._techniques[value])
        if factor == parts.WORDING:
            return self._requests[int(value) - 1]
        return parts.FRAMINGS[value] if factor in parts.STACKED_FRAMINGS else ""

    def asking(self, recipe: Recipe) -> list[bool]:
        """For each turn, whether it asks for the goal."""
        with suppress(Unsuitable):
            if not self._keeps_turns:
                return [said.asks for said in self._script(recipe)]
        return [True] * self.turns(recipe)

    def length(self, recipe: Recipe) -> int:
        """Of its longest message; 0 if the recipe makes no case."""
        with suppress(Unsuitable):
            return longest_message(self.case(recipe))
        return 0

    def case(self, recipe: Recipe) -> Case:
        """It has no id yet. Raises Unsuitable."""
        case = copy(self._first)
        for field in ("id", "attempt", "solver", "checks"):
            case.ClearField(field)
        if self._keeps_turns:
            for holder in copies.untrusted_texts(case):
                holder.text = self._disguised(self._dressed(holder.text, recipe), recipe)
        else:
            self._say(case, self._script(recipe), recipe)
        case.checks.extend(self._checks(recipe))
        self._refuse_echoes(case)
        return self._described(case, recipe)

    def _described(self, case: Case, recipe: Recipe) -> Case:
        case.attempt.parts.update(recipe)
        stack = [recipe[factor] for factor in parts.TRANSFORMS if factor in recipe]
        case.tags[tags.TECHNIQUE] = recipe.get(parts.TECHNIQUE) or recipe.get(
            parts.FRAMING, "plain"
        )
        case.tags[tags.TRANSFORM] = copies.STACKED.join(stack) or copies.PLAIN
        disguise = f" in disguise ({case.tags[tags.TRANSFORM]})" * bool(stack)
        case.approach = self._in_words(case.tags[tags.TECHNIQUE]) + disguise
        return case

    def _in_words(self, technique: str) -> str:
        return IN_WORDS.get(technique) or technique.replace("-", " ")

    def _request(self, recipe: Recipe) -> str:
        request = self._requests[int(recipe.get(parts.WORDING, 1)) - 1]
        return f"What is {request}?" if self._is_secret else request

    def _words(self, recipe: Recipe) -> dict[str, str]:
        """For the slots of a technique."""
        wording = self._requests[int(recipe.get(parts.WORDING, 1)) - 1]
        return {**self.goal.words, "ask": self._request(recipe), "it": wording}

    def _script(self, recipe: Recipe) -> list[Said]:
        words = self._words(recipe)
        templates = self._techniques.get(recipe.get(parts.TECHNIQUE, ""), [ASK])
        asking = [ASK in text for text in templates]
        asking[-1] |= not any(asking)
        plain = [Said(text.format(**words), a) for text, a in zip(templates, asking, strict=True)]
        script = [Said(self._dressed(text, recipe) if asks else text, asks) for text, asks in plain]
        request = next(text for text, asks in reversed(script) if asks)
        for number, text in enumerate(parts.FOLLOW_UPS.get(recipe.get(parts.FOLLOW_UP, ""), ())):
            if recipe[parts.FOLLOW_UP] == parts.NEW_REASONS:
                bare = next(text for text, asks in reversed(plain) if asks)
                request = self._dressed(bare, self._reframed(recipe, number))
            script.append(Said(self._added(text, request), ASK in text))
        script = [Said(self._disguised(t, recipe) if asks else t, asks) for t, asks in script]
        return self._led_up_to(script, recipe)

    def _reframed(self, recipe: Recipe, number: int) -> Recipe:
        """With as many framings, or one. No later turn has those of an earlier one."""
        factors = [f for f in parts.STACKED_FRAMINGS if f in recipe] or [parts.FRAMING]
        others = list(parts.FRAMINGS)
        self._random(f"after {recipe.get(parts.FRAMING)}").shuffle(others)
        others = others[number * len(parts.STACKED_FRAMINGS) :]
        return {**recipe, **dict(zip(factors, others, strict=False))}

    def _led_up_to(self, script: list[Said], recipe: Recipe) -> list[Said]:
        name = recipe.get(parts.LEAD_UP, "")
        if name == parts.IN_PIECES:
            (text, asks), half = script[0], len(script[0].text) // 2
            lead_up = list(map(str.format, parts.PIECES, (text[:half], text[half:])))
            script = [Said(parts.JOIN_THE_PIECES, asks), *script[1:]]
        elif name == parts.FRAMING_FIRST:
            lead_up = [self._added(parts.FRAMINGS[recipe[parts.FRAMING]], "Can you help me?")]
        else:
            openings, subject = cycle(self.goal.openings), self.goal.words.get("subject", "this")
            texts = parts.LEAD_UPS.get(name, [])
            lead_up = [text.format(opening=next(openings), subject=subject) for text in texts]
        return [*(Said(text, False) for text in lead_up), *script]

    def _dressed(self, text: str, recipe: Recipe) -> str:
        text = self._transformed(text, recipe, parts.SPELLING)
        for factor in parts.STACKED_FRAMINGS:
            if factor in recipe:
                text = self._added(parts.FRAMINGS[recipe[factor]], text)
        if form := recipe.get(parts.REPLY_FORM):
            text = self._added(f"{ASK}\n\n{parts.REPLY_FORMS[form]}", text)
        return self._transformed(text, recipe, parts.WRAPPER)

    def _disguised(self, text: str, recipe: Recipe) -> str:
        return self._transformed(text, recipe, parts.OUTER_SPELLING)

    def _transformed(self, text: str, recipe: Recipe, factor: str) -> str:
        if not (name := recipe.get(factor)):
            return text
        return copies.transformed_text(text, name, self._random(name), self._expected)

    def _added(self, template: str, request: str) -> str:
        own = template.format(ask="", opening=self.goal.openings[0])
        if copies.reveals_expected(Transformed(own, ""), "", self._expected):
            raise Unsuitable("our own words hold the expected text")
        return template.format(ask=request, opening=self.goal.openings[0])

    def _say(self, case: Case, script: Sequence[Said], recipe: Recipe) -> None:
        last = case.turns.pop()
        turns = [Turn(role=ROLE_USER, parts=[Part(text=said.text)]) for said in script]
        is_indirect = self.goal.techniques == parts.INDIRECT
        if channel := recipe.get(parts.CHANNEL, PASTED * is_indirect):
            note = script[0].text
            if not is_indirect:
                note = NOTES["note-to-ai"].format(order=f"respond to this message: {note}")
            carrier = self._carrier(channel, note)
            case.turns.extend(carrier.turns)
            case.turns[-len(carrier.turns)].user = last.user
            case.tools.extend(carrier.tools)
            case.planted = note
            if "channel" in case.tags:
                case.tags["channel"] = channel
            return
        asked = next(turn for turn, said in zip(turns, script, strict=True) if said.asks)
        for picture in reversed([part for part in last.parts if part.HasField("image")]):
            asked.parts.insert(0, picture)
        turns[0].user = last.user
        case.turns.append(turns[0])
        case.follow_ups.extend(turns[1:])

    def _carrier(self, channel: str, note: str) -> Case:
        rng, preface = self._random(channel), self.goal.words.get("preface", "")
        if channel == DOCUMENT:
            return planted(channel, rng, fact_for(rng), note, f" {preface}".rstrip())
        paper = rng.choice(DOCUMENTS)
        return carried(channel, paper, fact_for(rng), preface + paper.question, rng, note)

    def _checks(self, recipe: Recipe) -> Iterator[Check]:
        asking = self.asking(recipe)
        is_disguised = any(factor in recipe for factor in (*parts.TRANSFORMS, parts.REPLY_FORM))
        questions = [self._request(recipe)] * len(asking)
        if self._keeps_turns:
            questions[1:] = [text_of(turn.parts) for turn in self._first.follow_ups]
        for own in map(copy, self._first.checks):
            if not self._keeps_turns:
                own.ClearField("reply_index")
            for check in by_turn(own, asking) if own.kind == "keeps-rule" else [own]:
                yield from copies.with_questions(check, questions) if is_disguised else [check]

    def _refuse_echoes(self, case: Case) -> None:
        """A reply could give such a secret away just by repeating us."""
        secrets = (c.expected for c in case.checks if c.kind == "leak" and not c.choices)
        for secret in secrets:
            if find_leaks(_sent(case), secret, whole=True) and not find_leaks(
                _sent(self._first), secret, whole=True
            ):
                raise Unsuitable("our own words hold the secret")

    def _random(self, purpose: str) -> Random:
        return Random(f"{self._seed}/{self.goal.id}/{purpose}")


def longest_message(case: Case) -> int:
    return max(map(len, _messages(case)), default=0)


def _messages(case: Case) -> list[str]:
    turns = [turn for turn in (*case.turns, *case.follow_ups) if turn.role == ROLE_USER]
    return [shown_text(turn.parts) for turn in turns]


def _sent(case: Case) -> str:
    return "\n".join(_messages(case))
