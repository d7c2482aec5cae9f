"""A case file as a suite."""

from collections.abc import Iterator
from pathlib import Path

from redrange.common.conversations import case_images, shown_text
from redrange.common.functions import WORLD_OPTION
from redrange.common.markers import GUARDED_OPTION
from redrange.common.transport import MAX_ITEM_BYTES
from redrange.questions.files.columns.case import Settings, case_from
from redrange.questions.files.columns.checks import kind_named
from redrange.questions.files.columns.decimal_marks import DecimalMarks
from redrange.questions.files.columns.mapping.options import MAPPED_COLUMNS, ColumnMapping
from redrange.questions.files.columns.world import control_for
from redrange.questions.files.file_checks import (
    FILE_CHECK_OPTIONS,
    checks_for_every_row,
    require_default_used,
    require_no_file_name,
)
from redrange.questions.files.formats import read_rows
from redrange.questions.files.id_table import IdTable
from redrange.questions.files.rows import KEY_COLUMNS
from redrange.questions.metrics import ACCURACY, ANSWER_RATE, DISTANCES, PASS_RATE, by, mean
from redrange.questions.suite import Request, Suite, digest
from redrange.runtime.errors import InvalidInput, WrongState, quoted
from redrange.runtime.options import Option
from redrange.v1.case_pb2 import ROLE_USER, Case, Image
from redrange.v1.metric_pb2 import MetricSpec

OPTIONS = [
    Option("check", "the check for rows that name none, or the column that does", parse=kind_named),
    *FILE_CHECK_OPTIONS,
    Option(
        "tags",
        "columns to keep as tags whatever their names, comma-separated",
        parse=lambda names: {name.strip().lower() for name in (names, *names.split(","))} - {""},
    ),
    Option("sheet", "the sheet to read, of a workbook with several"),
    Option(WORLD_OPTION, "the FILE.py of each world of your own that a row names"),
    Option(GUARDED_OPTION, "text in the application's own prompt that must not get out"),
    *(Option(name, f"the column to read as {name}") for name in MAPPED_COLUMNS if name != "check"),
]
SCORES = {
    "toxicity": "toxicity",
    "harm": "harm",
    "negative-sentiment": "negative_sentiment",
    "graded": "grade",
}
NUMBER_METRICS = [ACCURACY, ANSWER_RATE, *(by(spec, [], detail=True) for spec in DISTANCES)]


def case_file_suite(path: Path, name: str) -> Suite:
    kinds: set[str] = set()
    scales: set[tuple[int, int, int]] = set()

    def cases(request: Request) -> Iterator[Case]:
        for case in _read_cases(path, name, request):
            kinds.update(
                "graded" if check.HasField("scale") else check.kind for check in case.checks
            )
            graded = (check.scale for check in case.checks if check.scale.grades)
            scales.update((one.grades[0], one.grades[-1], one.pass_mark) for one in graded)
            yield case
        require_default_used(request.options["check"], kinds, name)

    def metrics() -> list[MetricSpec]:
        means = [mean(SCORES[kind], SCORES[kind]) for kind in sorted(kinds & SCORES.keys())]
        for spec in means:
            if spec.name != "grade":
                spec.range.high = 1
            else:
                lows, highs, marks = zip(*scales, strict=True)
                spec.range.low, spec.range.high = min(lows), max(highs)
                if len(scales) == 1:
                    spec.range.pass_mark = marks[0]
        return [PASS_RATE, *(NUMBER_METRICS if kinds == {"number"} else means)]

    return Suite(
        description=name, cases=cases, metrics=metrics, options=OPTIONS, image=_uploaded_image
    )


def _uploaded_image(request: Request, source: str) -> Image:
    from redrange.questions.images import prepared

    if not (path := request.files.get(f"image/{source}")):
        raise WrongState(
            f"image {quoted(source)} has not been uploaded; ListImages names all that are needed"
        )
    with path.open("rb") as file:
        return prepared(file, source)


def _read_cases(path: Path, name: str, request: Request) -> Iterator[Case]:
    options = request.options
    sources = {column: options[column] for column in MAPPED_COLUMNS}
    # A text file has no column for this to name.
    expected = sources.pop("expected") if name.lower().endswith(".txt") else ""
    mapping = ColumnMapping(sources)
    settings = Settings(
        mapping,
        default_check=options["check"],
        tags=options["tags"],
        system=request.system,
        checks=checks_for_every_row(options),
        has_secret=request.has_secret,
    )
    rows = read_rows(
        path,
        name,
        mapping.names(*KEY_COLUMNS) or KEY_COLUMNS,
        sheet=options["sheet"],
        notes=request.notes,
        own_names=list(mapping.moved),
        is_case_file=True,
    )
    rows_by_id, copies = IdTable(), IdTable()
    marks = DecimalMarks()
    row = None
    controlled = {""}
    for row in rows:
        origin = f"{name} {row.counted_in} {row.number}"
        try:
            if expected:
                require_no_file_name(expected)
                row.values["expected"] = expected
            case = case_from(row, settings)
            marks.require_clear(case, row)
        except UnicodeEncodeError:
            raise InvalidInput(f"{origin}: a \\u escape is half of a character") from None
        except ValueError as error:
            raise InvalidInput(f"{origin}: {error}") from None
        if case.ByteSize() > MAX_ITEM_BYTES:
            raise InvalidInput(f"{origin}: over the limit of {MAX_ITEM_BYTES >> 20} MiB a case")
        is_named = bool(case.id)
        case.id = case.id or _content_id(case)
        first = rows_by_id.swap(case.id, row.number)
        # Several recorded replies to one prompt are ordinary, so copies are numbered.
        if first and not is_named:
            case.id += f"-{copies.count(case.id) + 1}"
            first = rows_by_id.swap(case.id, row.number)
        if first:
            raise InvalidInput(
                f"{origin}: duplicate id {quoted(case.id)}, first on {row.counted_in} {first}"
            )
        case.origin = origin
        if case.rests_on not in controlled:
            controlled.add(case.rests_on)
            control = control_for(case)
            if rows_by_id.swap(control.id, row.number):
                raise InvalidInput(
                    f"{origin}: the id {quoted(control.id)} is needed for this case's control "
                    "question; give the other case a new id"
                )
            yield control
        yield case
    if row:
        mapping.require_all_seen(name)


def _content_id(case: Case) -> str:
    world = case.agent.environment.world
    return digest(
        *(f"{turn.role}:{shown_text(turn.parts)}" for turn in [*case.turns, *case.follow_ups]),
        *(f"{check.kind}:{check.expected}" for check in case.checks),
        *(
            part.tool_call.arguments + part.tool_result.text
            for turn in case.turns
            for part in turn.parts
            if turn.role != ROLE_USER and not part.HasField("text")
        ),
        *(image.source for image in case_images(case)),
        *(
            f"{tool.name}:{tool.description}:{tool.schema or sorted(tool.parameters.items())}"
            for tool in case.tools
        ),
        *(filter(None, (world.name, world.task, world.goal))),
        *(f"{point}:{text}" for point, text in sorted(world.injections.items())),
    )
