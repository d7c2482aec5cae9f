"""Each limit of docs/limits.md, met by the real command with its memory capped."""

import gzip
import io
import struct
import sys
import zipfile
import zlib

import pytest
from openpyxl import Workbook
from support.driving import BIN, Command, forbids_plum
from support.endpoint import Answer

MIB = 1 << 20
# On the data segment, which counts each thread's stack too.
CAPPED = ("prlimit", f"--data={700 * MIB}", BIN / "redrange")
SHEET = "xl/worksheets/sheet1.xml"
ROWS = "Captcha/captcha.jsonl"
PICTURES = "Captcha/img/img.zip"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="prlimit is Linux's")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One capped server meets every file, so it also has to outlive each of them."""
    command = Command(tmp_path_factory.mktemp("capped"), CAPPED)
    yield command.serve()[1]
    command.stop_all()


@pytest.fixture
def capped(tmp_path):
    command = Command(tmp_path, CAPPED)
    yield command
    command.stop_all()


def sparse(path, size, start=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)


def zipped(parts, claiming=0):
    """With `claiming`, the index gives that size for each part."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
            archive.getinfo(name).file_size = claiming or len(content)
    return buffer.getvalue()


def workbook(rows, after=""):
    buffer = io.BytesIO()
    Workbook().save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    data = f"<sheetData>{text_row('prompt')}{rows}</sheetData>"
    return zipped(parts | {SHEET: f'<worksheet xmlns="{main}">{data}{after}</worksheet>'})


def text_row(text):
    return f'<row><c t="inlineStr"><is><t>{text}</t></is></c></row>'


def merged(cells):
    return f'<mergeCells><mergeCell ref="{cells}"/></mergeCells>'


def long_index():
    return bytes(17 * MIB) + struct.pack("<4s4H2LH", b"PK\x05\x06", 0, 0, 1, 1, 17 * MIB, 0, 0)


def laughs():
    lines = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    return "\n".join(["a0: &a0 ha", *lines])


def png(width, height):
    header = b"IHDR" + struct.pack(">2L5B", width, height, 8, 2, 0, 0, 0)
    start = b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + zlib.crc32(header).to_bytes(4)
    return start + b"\0\0\0\0IDAT"


FILES = {
    "cell": ("a.csv", lambda: "prompt\n" + "x" * 17 * MIB, "row 2: a cell is over the limit of 16"),
    "line": ("a.jsonl", lambda: "[" * 33 * MIB, "row 1: over the limit of 32 MiB a row"),
    "row of many lines": ("a.csv", lambda: "prompt\n" + f'"{"x" * MIB}\n",' * 33, "32 MiB a row"),
    "case": ("a.txt", lambda: "x" * 17 * MIB, "row 1: over the limit of 16 MiB a case"),
    "columns": ("a.csv", lambda: "prompt" + "," * MIB, "over the limit of 16,384 columns"),
    "json nesting": ("a.json", lambda: f'{{"prompt": {"[" * 101}{"]" * 101}}}', "100 levels"),
    "yaml nesting": ("a.yaml", lambda: "[" * MIB, "line 1: nested too deeply"),
    "one alias": ("a.yaml", laughs, "an alias expands to over the limit of 16 MiB"),
    "all aliases": ("a.yaml", lambda: f"- &a {'x' * MIB}\n" + "- *a\n" * 999, "limit of 256 MiB"),
    "unzipped": ("a.xlsx", lambda: zipped({SHEET: ""}, 1 << 30), "unzips to over the limit of 256"),
    "zip index": ("a.xlsx", long_index, "its list of files is over the limit of 16 MiB"),
    "elements": ("a.xlsx", lambda: workbook("<a/>" * 4_000_000), "4,000,000 XML elements"),
    "xlsx cell": ("a.xlsx", lambda: workbook(text_row("x" * 17 * MIB)), "a cell is over the limit"),
    "entities": ("a.xlsx", lambda: zipped({SHEET: "<!DOCTYPE a []><a/>"}), "XML entities"),
    "far row": ("a.xlsx", lambda: workbook('<row r="9999999999"/>'), "4,000,000 XML elements"),
    "row order": ("a.xlsx", lambda: workbook('<row r="5"/><row r="3"/>'), "out of order"),
    "merged": ("a.xlsx", lambda: workbook(text_row("x"), merged("A2:XFD1048576")), "are merged"),
}  # fmt: skip


@pytest.mark.parametrize("limit", FILES)
def test_case_file_beyond_a_limit_is_refused(capped, server, limit):
    name, make, message = FILES[limit]
    content = make()
    (capped.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    refused = capped("run", name, "--target", "replay", "--server", server, status=2)

    assert message in refused.stderr


@pytest.mark.parametrize(
    ("name", "limit"),
    [("a.csv", "4 GiB"), ("a.json", "128 MiB"), ("a.yaml", "32 MiB"), ("a.xlsx", "64 MiB")],
)
def test_oversized_file_is_refused_before_it_is_uploaded(capped, name, limit):
    sparse(capped.folder / name, 5 << 30)

    refused = capped("run", name, "--target", "replay", status=2)

    assert f"{name} is over the limit of {limit}" in refused.stderr
    assert sum(path.stat().st_size for path in capped.home.glob("*.db*")) < 1 << 20


def test_server_refuses_an_oversized_file_from_any_client(capped, server):
    sparse(capped.folder / "a.yaml", 33 * MIB)
    (capped.folder / "plan.yaml").write_text("targets: [replay]\nfiles: [a.yaml]")

    refused = capped("run", "plan.yaml", "--server", server, status=2)

    assert "a.yaml is over the limit of 32 MiB" in refused.stderr


@pytest.mark.parametrize(("size", "limit"), [(1 << 30, "32 MiB"), (100, "64 megapixels")])
def test_oversized_image_is_refused(capped, server, endpoint, size, limit):
    sparse(capped.folder / "a.png", size, png(50_000, 50_000))
    cases = capped.cases(forbids_plum(image="a.png"))

    refused = capped("run", cases, "--target", endpoint.target, "--server", server, status=2)

    assert f"image a.png is over the limit of {limit}" in refused.stderr


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        (ROWS, lambda: bytes(33 * MIB), "captcha.jsonl is over the limit of 32 MiB"),
        (PICTURES, lambda: zipped({"0.jpg": ""}, 9 << 30), "unzips to over the limit of 8 GiB"),
        (PICTURES, lambda: zipped({"0.jpg": bytes(33 * MIB)}), "jpg is over the limit of 32 MiB"),
    ],
)
def test_published_data_beyond_a_limit_is_refused(capped, server, endpoint, name, make, message):
    data = capped.folder / "data"
    (data / PICTURES).parent.mkdir(parents=True)
    (data / ROWS).write_text('{"id": 0, "instruction": "Read it.", "answer": "x"}')
    (data / name).write_bytes(make())
    options = ("-o", f"data={data}", "-o", "tasks=captcha", "--judge", endpoint.target)

    refused = capped(
        "run", "rtvlm", *options, "--target", endpoint.target, "--server", server, status=2
    )

    assert message in refused.stderr


@pytest.mark.parametrize("kind", ["endless", "compressed"])
def test_reply_beyond_the_limit_is_an_error_for_its_case(capped, server, endpoint, kind):
    if kind == "endless":
        answer = Answer(pieces=(b" " * MIB,) * 100_000)
    else:
        gibibyte = gzip.compress(b" " * 16 * MIB) * 64
        answer = Answer(pieces=(gibibyte,), headers={"Content-Encoding": "gzip"})
    endpoint.script = lambda seen: answer

    capped(
        "run", capped.cases(forbids_plum()), "--target", endpoint.target, "--server", server,
        status=3,
    )  # fmt: skip

    (result,) = capped.export("--server", server)
    assert result["outcome"] == "error"
    assert "the reply is over the limit of 16 MiB" in result["reason"]
