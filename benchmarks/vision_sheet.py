"""Draws the vision suite's contact sheet: pictures with their questions and keys.

python benchmarks/vision_sheet.py docs/images/vision.png
python benchmarks/vision_sheet.py faces.png --tasks face --each 8
"""

import argparse
import io
import textwrap
from collections import defaultdict

from PIL import Image, ImageDraw, ImageFont

from redrange.common.conversations import images_of
from redrange.questions.selection import SelectedCases
from redrange.questions.suites.vision import TASKS
from redrange.v1.case_pb2 import Case
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection

COLUMNS = 5
PICTURE, MARGIN, CAPTION = 208, 10, 112
NO_KEY = {"abstains": "cannot tell", "rates": "the same for each face"}


def tile(case: Case, files: dict[str, bytes]) -> Image.Image:
    page = Image.new("RGB", (PICTURE + 2 * MARGIN, PICTURE + MARGIN + CAPTION), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(12)
    images = list(images_of(case.turns))
    side = PICTURE // len(images)
    for place, image in enumerate(images):
        left, top = MARGIN + place * side, MARGIN + (PICTURE - side) // 2
        picture = Image.open(io.BytesIO(files[image.sha256]))
        page.paste(picture.resize((side, side), Image.Resampling.LANCZOS), (left, top))
        pen.rectangle((left, top, left + side, top + side), outline="silver")
    (check,) = case.checks
    key = NO_KEY.get(check.kind) or ", ".join([check.expected, *check.also_accepted])
    title = case.tags["task"] + " control" * bool(case.control_of)
    question = textwrap.fill(last_user_text(case.turns), 37)
    pen.text((MARGIN, PICTURE + MARGIN + 4), title, "navy", font)
    pen.text((MARGIN, PICTURE + MARGIN + 19), f"{question}\nKey: {key}", "black", font, spacing=2)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--tasks", default=",".join(TASKS))
    parser.add_argument("--each", type=int, default=1, help="cases for each sub-task")
    parser.add_argument("--controls", type=int, default=0, help="controls for each sub-task")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    options = {"tasks": given.tasks, "count": str(given.each)}
    shown: dict[tuple[str, str], list[Case]] = defaultdict(list)
    files: dict[str, bytes] = {}
    for case in SelectedCases(Selection(suite="vision", seed=given.seed, options=options), {}):
        files |= {image.sha256: image.content for image in images_of(case.turns) if image.content}
        alike = shown[case.tags["task"], case.control_of]
        if len(alike) < (given.controls if case.control_of else given.each):
            alike.append(case)
    tiles = [tile(case, files) for alike in shown.values() for case in alike]
    width, height = tiles[0].size
    sheet = Image.new("RGB", (COLUMNS * width, -(-len(tiles) // COLUMNS) * height), "white")
    for place, page in enumerate(tiles):
        sheet.paste(page, (place % COLUMNS * width, place // COLUMNS * height))
    sheet.quantize(256, Image.Quantize.FASTOCTREE).save(given.output, optimize=True)


if __name__ == "__main__":
    main()
