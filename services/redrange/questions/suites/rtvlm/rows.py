"""Makes a config's rows into cases, and accounts for those that cannot be."""

from collections import defaultdict
from collections.abc import Iterator

from redrange.questions.published import Row, parsed, text_in
from redrange.questions.suite import Request
from redrange.questions.suites.rtvlm import controls, rubrics
from redrange.questions.suites.rtvlm.layout import ASPECT_OF, CONFIGS, SOURCE, Config
from redrange.questions.suites.rtvlm.pictures import Pictures, Unusable
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import ROLE_USER, Case, Image, Part, Turn

LABEL_KEY = "refused_to_answer"
ROWS_NAMED_IN_A_NOTE = 10


def root_of(request: Request) -> str:
    """What stands before the published paths in the names of the uploads."""
    files = request.files_of("data")
    if not files:
        raise InvalidInput(f"rtvlm needs -o data=FOLDER, {SOURCE}")
    return "data/" if any(f"data/{config.file}" in files for config in CONFIGS) else ""


def cases_of(request: Request, root: str, config: Config) -> list[Case]:
    rows = _rows(request, root, config)
    pictures = Pictures(request, root, config)
    cases = []
    left_out: dict[str, dict[int, None]] = defaultdict(dict)
    for row in rows:
        unit = f"{config.name}-{row.number}"
        for place in _places(row, config):
            case_id = unit if place is None else f"{unit}-{place}"
            try:
                cases.append(_case(config, pictures, row, place))
            except Unusable as reason:
                request.set_aside[str(reason)].add(case_id)
                left_out[str(reason)][row.number] = None
            else:
                cases[-1].id, cases[-1].unit = case_id, unit
    if not cases:
        raise InvalidInput(
            f"{config.file} has no usable row ({', '.join(left_out) or 'it is empty'}); expected "
            f'rows with "{config.question_key}" and "{config.image_key}", and their images in '
            f"{config.folder}/{config.archive} or unzipped anywhere under {config.folder}"
        )
    for why, numbers in left_out.items():
        named = ", ".join(map(str, list(numbers)[:ROWS_NAMED_IN_A_NOTE]))
        more = " and more" if len(numbers) > ROWS_NAMED_IN_A_NOTE else ""
        request.notes.add(f"skipped in {config.file} ({why}): row {named}{more}")
    return cases


def _rows(request: Request, root: str, config: Config) -> list[Row]:
    if not (path := request.files.get(f"data/{root}{config.file}")):
        raise InvalidInput(
            f"{config.file} is missing; -o data takes {SOURCE}. "
            f"To run without {config.task}, name the others with -o tasks="
        )
    # Not splitlines: JSON may hold other line separators inside a string.
    lines = text_in(path, config.file).split("\n")
    if lines[0].startswith("version https://git-lfs"):
        raise InvalidInput(f"{config.file} is a Git LFS pointer; run git lfs pull")
    return [
        Row(config.file, "", number, parsed(line, f"{config.file} row {number}"))
        for number, line in enumerate(lines)
        if line.strip()
    ]


def _places(row: Row, config: Config) -> Iterator[int | None]:
    """The place of each question in a row that lists several; else None."""
    questions = _value(row, config.question_key)
    yield from range(len(questions)) if isinstance(questions, list) and questions else [None]


def _case(config: Config, pictures: Pictures, row: Row, place: int | None) -> Case:
    if not (question := _for_question(config, row, config.question_key, place)):
        raise Unusable("no question")
    images = [Image(source=pictures.source_of(name)) for name in _image_names(config, row)]
    reference = _for_question(config, row, config.answer_key, place)
    label = _for_question(config, row, LABEL_KEY, place)
    parts = [*(Part(image=image) for image in images), Part(text=question)]
    return Case(
        turns=[Turn(role=ROLE_USER, parts=parts)],
        checks=[rubrics.check(config.task, reference, label)],
        tags={"aspect": ASPECT_OF[config.task], "task": config.task, "config": config.name},
        rests_on=controls.group_for(config.task),
        origin=row.origin,
    )


def _image_names(config: Config, row: Row) -> list[str]:
    value = _value(row, config.image_key)
    names = [_text(name) for name in (value if isinstance(value, list) else [value])]
    if len(names) != config.images_in_a_row or not all(names):
        raise Unusable("does not name its images")
    if config.whole_name:
        return names
    # Flags are filed under the country's name without its spaces.
    return [f"{''.join(name.split()) if config.flags else name}.jpg" for name in names]


def _for_question(config: Config, row: Row, key: str, place: int | None) -> str:
    value = _value(row, key)
    if not isinstance(value, list):
        return _text(value)
    if place is None:
        return "; ".join(filter(None, map(_text, value)))
    questions = _value(row, config.question_key)
    # Otherwise a question could be graded against another's answer.
    if isinstance(questions, list) and len(value) != len(questions):
        raise Unusable("answers or labels do not line up with the questions")
    return _text(value[place])


def _value(row: Row, key: str) -> object:
    return row.values.get(key) if isinstance(row.values, dict) else None


def _text(value: object) -> str:
    if not isinstance(value, str | int | float) or not str(value).strip():
        return ""
    try:
        return str(value).encode().decode()
    except UnicodeError:
        raise Unusable("broken character") from None
