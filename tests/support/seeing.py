"""Reads a request to an Endpoint whose last message may hold images."""

import base64
import io
from dataclasses import replace
from functools import cache

from PIL import Image

from redrange.controller.planning import vision_preflight


def _parts(seen):
    return [{"text": seen.prompt}] if isinstance(seen.prompt, str) else seen.prompt


def images_in(seen):
    urls = [part["image_url"]["url"] for part in _parts(seen) if "image_url" in part]
    return [base64.b64decode(url.partition(",")[2], validate=True) for url in urls]


def without_images(seen):
    text = "".join(part.get("text", "") for part in _parts(seen))
    messages = [*seen.body["messages"][:-1], {"role": "user", "content": text}]
    return replace(seen, body=seen.body | {"messages": messages})


def is_sight_test(seen):
    match seen.body:
        case {"messages": [{"content": [{"image_url": _}, {"text": vision_preflight.QUESTION}]}]}:
            return True
    return False


def _digit_pictures(content):
    picture, width = Image.open(io.BytesIO(content)), vision_preflight.DIGIT_WIDTH
    left = (picture.width - vision_preflight.DIGITS * width) // 2
    boxes = [(x, 0, x + width, picture.height) for x in range(left, picture.width - left, width)]
    return [picture.crop(box).tobytes() for box in boxes]


@cache
def _digits():
    numbers = ("01234", "56789")
    pictures = [p for n in numbers for p in _digit_pictures(vision_preflight.picture_of(n).content)]
    return dict(zip(pictures, "".join(numbers), strict=True))


def read_number(seen):
    """From the pixels of the test picture."""
    return "".join(_digits()[picture] for picture in _digit_pictures(images_in(seen)[0]))
