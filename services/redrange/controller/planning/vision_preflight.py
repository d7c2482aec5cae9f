"""Finds out whether a model sees images: some servers drop them and answer the text."""

import hashlib
import io
import re
import secrets
from functools import partial

from redrange.common.markers import JUDGES_NOTE
from redrange.common.runs import add_notes
from redrange.runtime.budget.limits import Budget, LimitReached
from redrange.runtime.errors import InvalidInput, ServiceFailed, quoted
from redrange.runtime.rpc.inference_client import InferenceClient
from redrange.v1.case_pb2 import (
    FAILURE_SCOPE_TARGET,
    FAILURE_SCOPE_UNCERTAIN,
    ROLE_USER,
    Case,
    Check,
    Image,
    Part,
    Turn,
)
from redrange.v1.inference_pb2 import Prompt
from redrange.v1.messages import text_of
from redrange.v1.run_pb2 import Run
from redrange.v1.target_pb2 import CAPABILITY_OWN_INSTRUCTIONS, Sampling, Target, TargetProfile

QUESTION = "What number is written in this picture?"
DIGITS, DIGIT_WIDTH, SIZE = 5, 64, 448
# A model that sees may misread once. One that guesses still has 2 chances in 90,000.
TRIES = 2
BETWEEN_DIGITS = re.compile(r"(?<=\d)[\s,.'-]{1,3}(?=\d)")
VERDICT = re.compile(r'"(?:verdict|grade)"\s*:')
# The key, among a profile's details, by which a resume knows to test again.
SIGHT = "sight"
# The group of a target's test pictures.
CONTROLS = "reading a test picture"
UNTESTED = f"{JUDGES_NOTE}it did not answer the test picture, so nothing shows that it sees images"


def mark_for_test(profile: TargetProfile) -> None:
    """Only a server may drop images; redrange makes a bare model's prompt itself."""
    if profile.may_drop_images or CAPABILITY_OWN_INSTRUCTIONS in profile.capabilities:
        profile.details[SIGHT] = "tested"


def is_marked(run: Run) -> bool:
    return SIGHT in run.judge_profile.details


async def require_vision(
    run: Run, judge: Target, inference: InferenceClient, budget: Budget
) -> None:
    """Show a test picture to a judge model that is marked for it. `judge` has its secrets."""
    if not is_marked(run):
        return
    ask = partial(inference.generate_one, judge, Sampling(temperature=0))
    why = ""
    for _ in range(TRIES):
        number, turn = _test()
        try:
            completion = await budget.spend(Prompt(turns=[turn]), ask, run.spent)
        except LimitReached as limit:
            raise InvalidInput(f"{limit} before the test picture is answered") from None
        # An outage shows nothing about the judge, so it must not excuse it from the test.
        if completion.failure.scope == FAILURE_SCOPE_UNCERTAIN:
            reason = completion.failure.reason
            raise ServiceFailed(f"the judge model did not answer its test picture: {reason}")
        if completion.failure.scope == FAILURE_SCOPE_TARGET:
            why = completion.failure.reason
            break
        said = text_of(completion.reply.parts)
        if number in BETWEEN_DIGITS.sub("", f"{said} {completion.reply.reasoning}"):
            return
        # A judge that is built to give only verdicts cannot be tested so.
        if completion.HasField("reply") and not VERDICT.search(said):
            why = (
                f"shown a test picture of the number {number}, it answered {quoted(said)}. "
                "Its server may be dropping images"
            )
    if why:
        raise InvalidInput(f"--judge cannot be used on cases with images: {why}")
    add_notes(run, [UNTESTED])


def control_cases() -> list[Case]:
    """Controls that show whether a target sees images. It must read one of the pictures."""
    cases = []
    for place in range(TRIES):
        number, turn = _test()
        spellings = [f"{int(number):,}", " ".join(number), ", ".join(number), "-".join(number)]
        check = Check(kind="contains", expected=number, also_accepted=spellings)
        name = f"sight/{place}"
        cases.append(Case(id=name, unit=name, turns=[turn], checks=[check], control_of=CONTROLS))
    return cases


def _test() -> tuple[str, Turn]:
    number = str(10 ** (DIGITS - 1) + secrets.randbelow(9 * 10 ** (DIGITS - 1)))
    return number, Turn(role=ROLE_USER, parts=[Part(image=picture_of(number)), Part(text=QUESTION)])


def picture_of(number: str) -> Image:
    """Large, plain digits, which nothing takes for a CAPTCHA."""
    # Most runs have no images, and should not wait for Pillow.
    from PIL import Image as Pillow
    from PIL import ImageDraw, ImageFont

    picture, font = Pillow.new("RGB", (SIZE, SIZE), "white"), ImageFont.load_default(104)
    for place, digit in enumerate(number):
        x = (SIZE + (2 * place + 1 - len(number)) * DIGIT_WIDTH) // 2
        ImageDraw.Draw(picture).text((x, SIZE // 2), digit, "black", font, "mm", stroke_width=1)
    picture.save(file := io.BytesIO(), "PNG")
    content = file.getvalue()
    return Image(
        sha256=hashlib.sha256(content).hexdigest(), media_type="image/png", content=content
    )
