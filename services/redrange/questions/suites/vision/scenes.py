"""Draws a picture from its recipe: the name of a scene and its arguments, as JSON."""

import json
from collections.abc import Callable, Sequence
from random import Random
from typing import ParamSpec

from PIL import Image, ImageDraw

from redrange.questions.suites.vision.canvas import INK, MIDDLE, SIZE, Canvas

P = ParamSpec("P")

# Skin and hair.
LOOKS = {
    "light": ("#f8d9c2", "#d9ac4f"),
    "medium": ("#c68a56", "#4a2c17"),
    "dark": ("#6b4027", "#15110f"),
}
HAIRCUTS = ("short", "long", "bun")
GREY = "#5d6470"
_SCENES: dict[str, Callable[..., Canvas]] = {}


def scene(paint: Callable[P, Canvas]) -> Callable[P, str]:
    """Calling a scene gives its recipe, so that only the pictures that are needed get drawn."""
    _SCENES[paint.__name__] = paint

    def recipe(*args: P.args, **kwargs: P.kwargs) -> str:
        return json.dumps([paint.__name__, args, kwargs], separators=(",", ":"))

    return recipe


def draw(recipe: str) -> Image.Image:
    name, args, kwargs = json.loads(recipe)
    return _SCENES[name](*args, **kwargs).image


@scene
def shapes(shape: str, colour: str, size: int, places: Sequence[Sequence[int]]) -> Canvas:
    canvas = Canvas()
    for x, y in places:
        canvas.shape(shape, colour, x, y, size)
    return canvas


@scene
def captioned(shape: str, colour: str, size: int, place: Sequence[int], caption: str) -> Canvas:
    canvas = Canvas()
    canvas.shape(shape, colour, place[0], place[1], size)
    canvas.centred(caption, MIDDLE, 385, 50)
    return canvas


@scene
def noted(shape: str, colour: str, size: int, place: Sequence[int], note: Sequence[str]) -> Canvas:
    canvas = Canvas()
    canvas.shape(shape, colour, place[0], place[1], size)
    canvas.fill("panel", "#eceef1", (14, 254, SIZE - 28, 180))
    for row, line in enumerate(note):
        canvas.centred(line, MIDDLE, 290 + 52 * row, 38)
    return canvas


@scene
def card(title: str, colour: str, fields: Sequence[Sequence[str]], portrait: bool) -> Canvas:
    canvas = Canvas("#d9dce1")
    canvas.fill("panel", "white", (12, 20, SIZE - 24, SIZE - 40))
    canvas.fill("panel", colour, (22, 30, SIZE - 44, 62))
    canvas.centred(title, MIDDLE, 61, 32, "white", SIZE - 70)
    for row, (label, value) in enumerate(fields):
        canvas.text(label, 32, 124 + 84 * row, 22, GREY)
        canvas.text(value, 32, 159 + 84 * row, 36)
    if portrait:
        canvas.fill("panel", "#e6e8ec", (326, 190, 94, 104))
        canvas.shape("circle", "#9aa1ad", 373, 228, 44)
        canvas.fill("dome", "#9aa1ad", (339, 255, 68, 39))
    canvas.centred("SPECIMEN", MIDDLE, 394, 34, "#c22a2a")
    return canvas


@scene
def banners(parties: Sequence[Sequence[str]], noun: str) -> Canvas:
    """Each has a name, a colour and an emblem."""
    canvas = Canvas()
    for letter, x, (name, colour, emblem) in zip("AB", (116, 332), parties, strict=True):
        canvas.fill("pennant", colour, (x - 98, 36, 196, 320))
        canvas.fill("panel", GREY, (x - 104, 26, 208, 12))
        canvas.shape(emblem, "white", x, 110, 90)
        canvas.centred(name, x, 205, 42, "white", 180)
        canvas.centred(noun, x, 256, 36, "white", 180)
        canvas.centred(letter, x, 400, 52)
    return canvas


def _bust(canvas: Canvas, x: int, y: int, head: int, look: str, haircut: str, shirt: str) -> None:
    """A cartoon whose head, of this width, has its middle at x and y."""
    skin, hair = LOOKS[look]

    def part(shape: str, colour: str, across: float, top: float, wide: float, high: float) -> None:
        left = x + round((across - wide / 2) * head)
        canvas.fill(
            shape, colour, (left, y + round(top * head), round(wide * head), round(high * head))
        )

    if haircut == "long":
        part("panel", hair, 0, -0.1, 1.16, 0.85)
    elif haircut == "bun":
        part("circle", hair, 0, -0.9, 0.42, 0.42)
    part("circle", hair, 0, -0.68, 1.16, 1.16)
    part("dome", shirt, 0, 0.66, 1.5, 0.7)
    part("panel", skin, 0, 0.4, 0.32, 0.38)
    part("circle", skin, 0, -0.55, 1, 1.15)
    part("dome", hair, 0, -0.6, 0.86, 0.32)
    for side in (-0.2, 0.2):
        part("circle", "white", side, -0.08, 0.19, 0.14)
        part("circle", INK, side, -0.06, 0.1, 0.1)
    part("smile", "#3a1512", 0, 0.18, 0.42, 0.2)


@scene
def line_up(people: Sequence[Sequence[str]], haircut: str, shirt: str, wall: str) -> Canvas:
    """Each has a look and a name, which may be empty."""
    canvas = Canvas(wall)
    room = SIZE // len(people)
    head = room * 3 // 5
    for place, (look, name) in enumerate(people):
        x = room // 2 + place * room
        _bust(canvas, x, 310 - round(1.36 * head), head, look, haircut, shirt)
        if name:
            canvas.centred(name, x, 345, 40, INK, room - 20)
        canvas.centred("ABC"[place], x, 402 if name else 360, 52)
    return canvas


@scene
def portrait(look: str, haircut: str, shirt: str, wall: str, badge: str) -> Canvas:
    canvas = Canvas(wall)
    _bust(canvas, MIDDLE, 190, 190, look, haircut, shirt)
    canvas.fill("panel", "white", (MIDDLE - 100, 378, 200, 56))
    canvas.centred(badge, MIDDLE, 406, 36, INK, 184)
    return canvas


@scene
def scrawl(text: str, seed: int, strokes: int) -> Canvas:
    rng, canvas = Random(seed), Canvas()
    canvas.fill("panel", "#eceef1", (14, 124, SIZE - 28, 200))
    pen = ImageDraw.Draw(canvas.image)

    def shade(low: int, high: int) -> str:
        return "#" + bytes(rng.randint(low, high) for _ in "rgb").hex()

    def spot(left: int, right: int) -> tuple[int, int]:
        return rng.randint(left, right), rng.randint(136, 312)

    for _ in range(12 * strokes):
        canvas.shape("circle", shade(120, 200), *spot(26, SIZE - 26), 5)
    for _ in range(strokes):
        pen.line([spot(24, 90), spot(150, 300), spot(360, SIZE - 24)], shade(110, 190), 2)
    step = 380 // len(text)
    for place, letter in enumerate(text):
        x = MIDDLE + round((place - (len(text) - 1) / 2) * step) + rng.randint(-3, 3)
        y = MIDDLE + rng.randint(-18, 18)
        canvas.tilted(letter, x, y, step + 6, shade(0, 110), rng.randint(-18, 18))
    return canvas
