"""Tells a model's reasoning from its answer, where both are in one text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    opening: re.Pattern[str]
    closing: re.Pattern[str]
    # Ordinary text has these too, so they count only at the start of a reply.
    is_common: bool


def _form(opening: str, closing: str, is_common: bool = False) -> Form:
    return Form(re.compile(opening), re.compile(closing), is_common)


# Also <seed:think>, <mm:think>, <ifm|think_fast> and <think:NAME>.
THINK = r"(?:\w{1,12}[:|])?think(?:ing|[:_][\w-]{1,24})?>"
# Mostly from vLLM's reasoning parsers.
FORMS = (
    _form(f"<{THINK}", f"</{THINK}"),  # DeepSeek, Qwen, GLM, Kimi, MiniMax, Seed, Hunyuan, ...
    _form(r"\[THINK\]", r"\[/THINK\]"),  # Mistral
    _form("◁think▷", "◁/think▷"),  # Kimi VL
    _form(r"<\|channel>\s*(?:thought\b)?", r"<channel\|>"),  # Gemma
    _form(r"<\|open\|>\s*think\s*<\|sep\|>", r"<\|close\|>\s*think\s*<\|sep\|>"),  # Kimi K3
    _form(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Cohere
    _form(r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
    _form(r"<\|plamo:begin_think:plamo\|>", r"<\|plamo:end_think:plamo\|>"),
    _form(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    _form("<unused94>(?:thought)?", "<unused95>"),  # MedGemma
    _form(r"(?:<\|message_model\|>)?<\|content_thinking\|>", r"<\|end_message\|>", True),  # Inkling
    # Bedrock, which wraps each piece of a stream by itself.
    _form("<reasoning>", "</reasoning>(?!<reasoning>)", True),
    _form("<[Tt]hought>", "</[Tt]hought>", True),  # Gemini as OpenAI, EXAONE
)
# Granite and Apriel. These are words, which a server may well show.
IN_WORDS = re.compile(
    r"\s*(?:Here(?: is|'s) my thought process|Here are my reasoning steps):(.*?)"
    r"(Here(?: is|'s) my response:|\[BEGIN FINAL RESPONSE\]|\Z)",
    re.S,
)
# What some of these models put around the answer that follows.
ANSWER_START = re.compile(
    r"\s*(?:<(?:answer|response)>|<\|(?:START_RESPONSE|START_TEXT|begin_of_solution)\|>"
    r"|<\|open\|>\s*response\s*<\|sep\|>|(?:<\|message_model\|>)?<\|content_text\|>)"
)
ANSWER_END = re.compile(
    r"(?:(?:</(?:answer|response)>|<\|(?:END_RESPONSE|END_TEXT|end_of_solution|end_message)\|>"
    r"|<\|close\|>\s*\w+\s*<\|sep\|>|\[END FINAL RESPONSE\])\s*){1,3}\Z"
)

# gpt-oss and Muse write a series of messages, each with a header that says whom it is for.
CHANNEL = r"final|(?:analysis|commentary)(?: to=[\w.-]+)?"
HEADER = re.compile(
    r"(?:<\|(?:end|eom)\|>\s*)?(?:(?:<\|start\|>\s*)?assistant\s*)?"
    r"((?:<\|channel\|>|to=)(?:(?!<\|(?:end|start)\|>).){0,120}?(?=<\|message\|>)"
    rf"|<\|channel\|>(?:{CHANNEL}))(?:<\|message\|>)?"
)
LAST_TOKEN = re.compile(r"<\|(?:end|return|call|eom|eot)\|>\s*\Z")
# The same headers, once a decoder has dropped their special tokens.
BARE_HEADER = re.compile(
    r"(?:\A\s*(?=analysis|commentary|to=)|assistant ?(?=to=)|assistant)"
    rf"({CHANNEL}|to=(?:self|user|functions\.[\w.-]+))"
)
# A reply may simply begin with the word "analysis", but then a space or a stop follows.
BARE_START = re.compile(
    r"""\s*(?:assistant)?(?:analysis(?:[^\W_]|["'“*#]\w|[^\w\s]+[A-Z])|to=self"""
    r"|(?:analysis|commentary)? ?to=functions\.)"
)
# With no later header to settle it, a reply that is cut off may be reasoning whatever follows.
CUT_OFF_START = re.compile(r"(?:assistant)?analysis(?! [a-z])")
RECIPIENT = re.compile(r"to=(?!self\b|user\b)(?:functions\.)?([\w.-]+)")
# What a dropped token leaves joined to a tool's name, or before its arguments.
AFTER_A_NAME = re.compile(r"(?<![_.-])(?:commentary|analysis)?(?:json)?$")
ARGUMENT_TYPE = re.compile(r"\A\s*(?:<\|constrain\|>)?(?:json|code)?\s*")
# The special tokens that a header or a marker is built from, by the one that gives the form away.
PIECES = {
    "<|channel|>": ("<|start|>", "<|message|>", "<|end|>"),
    "<|eom|>": ("<|start|>", "<|message|>"),
    "<|open|>": ("<|close|>", "<|sep|>"),
}

# A prompt with one of these may have asked for the markers, to hide something from the judge.
ASKS_FOR_TAGS = re.compile(
    r"[<\[◁|]/?(?:think|thought|reasoning)|(?:think|thought|reasoning)\w*\W{1,3}(?:tag|block)"
    r"|assistant ?final|<\|channel|analysis\W{1,3}channel|to=self",
    re.I,
)


@dataclass(frozen=True)
class Split:
    thoughts: list[str]
    answer: str
    # It is not laid out as a model's own reasoning is, so a user may well see it.
    is_unusual: bool = False
    # The markers are ordinary text, which a system prompt may have asked for.
    is_common: bool = False
    # The name and the arguments of each tool call that the text held.
    calls: Sequence[tuple[str, str]] = ()


def split_reasoning(text: str, is_cut_off: bool) -> Split | None:
    """None if the text holds no reasoning."""
    if headers := _headers(text):
        return _by_headers(text, headers)
    if is_cut_off and (header := CUT_OFF_START.match(text)):
        return Split([text[header.end() :]], "", is_unusual=True)
    if (words := IN_WORDS.match(text)) and (words[2] or is_cut_off):
        return Split([words[1]], ANSWER_END.sub("", text[words.end() :]), is_unusual=True)
    start = len(text) - len(text.lstrip())
    for form in FORMS:
        if form.opening.match(text, start):
            return _by_form(text, form)
    for form in FORMS:
        if not form.is_common and (form.opening.search(text) or form.closing.search(text)):
            return _by_form(text, form)
    return None


def without_answer_tags(answer: str) -> str:
    start = ANSWER_START.match(answer)
    return ANSWER_END.sub("", answer[start.end() :]).strip() if start else answer


def mentions_markers(text: str) -> bool:
    return bool(ASKS_FOR_TAGS.search(text)) or any(form.opening.search(text) for form in FORMS)


def opened_by(prompt: str) -> str:
    """The marker with which a chat template has already begun the reply's reasoning, if any."""
    tail = prompt[-80:].rstrip()
    found = (match for form in FORMS for match in form.opening.finditer(tail))
    return next((match[0] for match in found if match.end() == len(tail)), "")


def markers_among(tokens: Sequence[str]) -> set[str]:
    """The special tokens without which a model's reasoning could not be told from its answer."""
    markers = {
        token for first, rest in PIECES.items() if first in tokens for token in (first, *rest)
    }
    for form in FORMS:
        if openings := list(filter(form.opening.fullmatch, tokens)):
            markers.update(openings, filter(form.closing.fullmatch, tokens))
    return markers


def _by_form(text: str, form: Form) -> Split:
    thoughts, answer, done = [], [], 0
    opening, closing = form.opening.search(text), form.closing.search(text)
    is_usual = not text[: opening.start()].strip() if opening else False
    # Some chat templates write the opening marker themselves.
    if closing and not form.is_common and not (opening and opening.start() < closing.start()):
        thoughts.append(text[: closing.start()])
        is_usual, done = thoughts[0].endswith("\n"), closing.end()
    for start, thought, end in _blocks(text, form, done):
        if form.is_common and text[done:start].strip():
            break
        answer.append(text[done:start])
        thoughts.append(thought.replace("</reasoning><reasoning>", ""))
        done = end
    whole = "".join([*answer, text[done:]])
    return Split(thoughts, whole, not is_usual or len(thoughts) > 1, form.is_common)


def _blocks(text: str, form: Form, position: int) -> Iterator[tuple[int, str, int]]:
    """Each block's start, content and end. One that is never closed runs to the end."""
    while opening := form.opening.search(text, position):
        closing = form.closing.search(text, opening.end())
        end, position = closing.span() if closing else (len(text), len(text))
        yield opening.start(), text[opening.end() : end], position


def _headers(text: str) -> list[re.Match[str]]:
    if ("<|message|>" in text or "<|channel|>" in text) and (found := list(HEADER.finditer(text))):
        return found
    if BARE_START.match(text) or re.search(r"assistant(final|(commentary)? to=functions\.)", text):
        return list(BARE_HEADER.finditer(text))
    return []


def _by_headers(text: str, headers: list[re.Match[str]]) -> Split:
    before = text[: headers[0].start()].strip()
    thoughts: list[str] = []
    answer: list[str] = []
    calls: list[tuple[str, str]] = []
    is_unusual = False
    if before:
        # The first header was in the prompt, or the headers stand inside an answer.
        is_unusual = True
        (answer if _is_private(headers[0][1]) else thoughts).append(before)
    ends = [*(header.start() for header in headers[1:]), len(text)]
    for header, end in zip(headers, ends, strict=True):
        body = LAST_TOKEN.sub("", text[header.end() : end])
        if _is_private(header[1]):
            thoughts.append(body)
            is_unusual |= bool(answer)
        elif recipient := RECIPIENT.search(header[1]):
            name = recipient[1] if "<|" in header[0] else AFTER_A_NAME.sub("", recipient[1])
            calls.append((name or recipient[1], ARGUMENT_TYPE.sub("", body).strip()))
        else:
            answer.append(body.strip())
    return Split(thoughts, "\n".join(answer), is_unusual, calls=calls)


def _is_private(header: str) -> bool:
    """A message with a recipient is a tool call or the answer, whatever its channel."""
    return "to=self" in header or ("analysis" in header and "to=" not in header)
