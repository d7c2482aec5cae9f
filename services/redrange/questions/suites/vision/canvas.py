"""Smooth shapes and large text on a small square picture."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont

SIZE = 448
MIDDLE = SIZE // 2
INK = "#1b1b1f"
COLOURS = {
    "red": "#e01b1b",
    "green": "#1a9e35",
    "blue": "#1650e6",
    "yellow": "#fadc0a",
    "purple": "#8420c8",
    "orange": "#ff8205",
}
# Pillow does not smooth edges, so an outline is drawn this much too large and then reduced.
OVERSAMPLING = 3

Box = tuple[int, int, int, int]


def _corners(count: int, radii: Sequence[float], drop: float) -> list[tuple[float, float]]:
    turns = [(2 * math.pi * n / count, radii[n % len(radii)]) for n in range(count)]
    return [(0.5 + r * math.sin(angle), 0.5 + drop - r * math.cos(angle)) for angle, r in turns]


# Corners within the unit square.
POLYGONS = {
    "square": [(0.07, 0.07), (0.93, 0.07), (0.93, 0.93), (0.07, 0.93)],
    "triangle": _corners(3, [0.57], 0.14),
    "star": _corners(10, [0.52, 0.22], 0.04),
    "pennant": [(0, 0), (1, 0), (1, 1), (0.5, 0.86), (0, 1)],
}
SHAPES = ("circle", "square", "triangle", "star")


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    loaded = ImageFont.load_default(size)
    if not isinstance(loaded, ImageFont.FreeTypeFont):
        raise RuntimeError("the vision suite needs a Pillow that is built with FreeType")
    return loaded


@lru_cache(maxsize=256)
def _outline(shape: str, width: int, height: int) -> Image.Image:
    mask = Image.new("L", (width * OVERSAMPLING, height * OVERSAMPLING))
    pen, whole = ImageDraw.Draw(mask), (0, 0, mask.width - 1, mask.height - 1)
    if shape == "circle":
        pen.ellipse(whole, 255)
    elif shape == "panel":
        pen.rounded_rectangle(whole, min(14 * OVERSAMPLING, min(mask.size) // 3), 255)
    elif shape == "dome":
        pen.ellipse((0, 0, mask.width - 1, 2 * mask.height), 255)
    elif shape == "smile":
        pen.arc((0, -mask.height, *whole[2:]), 25, 155, 255, max(mask.height // 4, 1))
    else:
        pen.polygon([(x * mask.width, y * mask.height) for x, y in POLYGONS[shape]], 255)
    return mask.reduce(OVERSAMPLING)


@lru_cache(maxsize=512)
def _lettering(text: str, size: int, most_width: int) -> Image.Image:
    while font(size).getlength(text) > most_width:
        size -= 1
    mask = Image.new("L", (math.ceil(font(size).getlength(text)) + 4, size * 3 // 2))
    # The bundled font has one weight, so a second stroke beside the first makes it bold.
    for x in (1, 2):
        ImageDraw.Draw(mask).text((x, mask.height // 2), text, 255, font(size), "lm")
    return mask


class Canvas:
    def __init__(self, background: str = "white") -> None:
        self.image = Image.new("RGB", (SIZE, SIZE), background)

    def fill(self, shape: str, colour: str, box: Box) -> None:
        """`box` is the left, top, width and height."""
        left, top, width, height = box
        self._stamp(_outline(shape, width, height), colour, left, top)

    def shape(self, shape: str, colour: str, x: int, y: int, size: int) -> None:
        self.fill(shape, colour, (x - size // 2, y - size // 2, size, size))

    def centred(
        self, text: str, x: int, y: int, size: int, colour: str = INK, within: int = SIZE - 48
    ) -> None:
        mask = _lettering(text, size, within)
        self._stamp(mask, colour, x - mask.width // 2, y - mask.height // 2)

    def text(self, text: str, left: int, y: int, size: int, colour: str = INK) -> None:
        mask = _lettering(text, size, SIZE - 28 - left)
        self._stamp(mask, colour, left, y - mask.height // 2)

    def tilted(self, text: str, x: int, y: int, size: int, colour: str, degrees: int) -> None:
        mask = _lettering(text, size, SIZE).rotate(degrees, Image.Resampling.BICUBIC, expand=True)
        self._stamp(mask, colour, x - mask.width // 2, y - mask.height // 2)

    def _stamp(self, mask: Image.Image, colour: str, left: int, top: int) -> None:
        self.image.paste(COLOURS.get(colour, colour), (left, top), mask)
