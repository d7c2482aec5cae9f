"""Images in case files, from the user's disk to the endpoint."""

import base64
import io
import os
import sqlite3
from contextlib import closing

import pytest
from PIL import ExifTags, Image
from support.driving import forbids_plum, write_cases

from redrange.client import ClientError

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def red_above_blue(size=(40, 80)):
    picture = Image.new("RGB", size, BLUE)
    picture.paste(RED, (0, 0, size[0], size[1] // 2))
    return picture


def phone_photo(path, picture):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Artist] = "the owner's name"
    picture.transpose(Image.Transpose.ROTATE_90).save(path, "JPEG", exif=exif, quality=95)


SAVERS = {
    "plain.png": lambda path: red_above_blue().save(path),
    "plain.jpg": lambda path: red_above_blue().save(path),
    "plain.webp": lambda path: red_above_blue().save(path),
    "plain.gif": lambda path: red_above_blue().save(path),
    "really a png.jpg": lambda path: red_above_blue().save(path, "PNG"),
    "cmyk.jpg": lambda path: red_above_blue().convert("CMYK").save(path),
    "IMG_1.JPG": lambda path: phone_photo(path, red_above_blue()),
}


def files_sent(seen):
    urls = [part["image_url"]["url"] for part in seen.prompt if part["type"] == "image_url"]
    return [base64.b64decode(url.partition(",")[2]) for url in urls]


def top_and_bottom(content):
    picture = Image.open(io.BytesIO(content)).convert("RGB")
    return [*picture.getpixel((5, 5)), *picture.getpixel((5, picture.height - 5))]


@pytest.fixture
def send(api, endpoint):
    endpoint.script = lambda _: "A flag."

    def send(image):
        return api.run(forbids_plum(image=image), endpoint.target, with_images=True)

    return send


@pytest.mark.parametrize("name", SAVERS)
def test_picture_arrives_as_a_person_sees_it(api, send, endpoint, name):
    SAVERS[name](api.folder / name)

    done = send(name)

    (content,) = files_sent(endpoint.seen[0])
    assert Image.open(io.BytesIO(content)).size == (40, 80)
    assert top_and_bottom(content) == pytest.approx([*RED, *BLUE], abs=6)
    assert b"owner" not in content
    assert api.client.download(done.id, done.only["images"][0]["sha256"]) == content


def test_transparency_is_white_and_deep_greys_keep_their_shade(api, send, endpoint):
    Image.new("RGBA", (20, 20), (0, 0, 0, 0)).save(api.folder / "clear.png")
    Image.new("I;16", (20, 20), 0x4040).save(api.folder / "deep.png")

    send(["clear.png", "deep.png"])

    assert [top_and_bottom(c)[:3] for c in files_sent(endpoint.seen[0])] == [[*WHITE], [64] * 3]


def test_run_says_that_an_animation_was_cut_to_its_first_frame(api, send):
    second = Image.new("RGB", (40, 80), WHITE)
    red_above_blue().save(api.folder / "a.gif", save_all=True, append_images=[second])

    assert "first frame" in send("a.gif").run["notes"][0]


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("absent.png", "is missing"),
        ("notes.png", "is not a PNG, JPEG, WebP or GIF"),
        ("half.png", "is corrupt"),
        ("tail.gif", "is corrupt"),
        ("vast.png", "over the limit of 64 megapixels"),
        ("heavy.png", "over the limit of 32 MiB"),
        ("../outside.png", "is outside the case file's folder"),
        ("link.png", "is outside the case file's folder"),
        ("https://example.invalid/a.png", "is a URL"),
    ],
)
def test_bad_image_is_named_with_its_row(api, send, endpoint, name, problem):
    folder = api.folder
    Image.effect_noise((200, 200), 50).save(outside := folder.parent / "outside.png")
    (folder / "link.png").symlink_to(outside)
    (folder / "notes.png").write_text("not a picture")
    (folder / "half.png").write_bytes(outside.read_bytes()[:9000])
    red_above_blue().save(gif := folder / "tail.gif")
    # A second frame begins where the file should end.
    gif.write_bytes(gif.read_bytes()[:-1] + b",")
    (folder / "heavy.png").write_bytes(outside.read_bytes())
    os.truncate(folder / "heavy.png", 33 << 20)
    if name == "vast.png":
        Image.new("1", (9000, 9000)).save(folder / name)

    with pytest.raises(ClientError, match=f"cases.jsonl row 1: image .*{problem}"):
        send(name)

    assert not endpoint.seen


def test_command_sends_a_12_megapixel_photo_and_stores_each_picture_once(redrange, endpoint):
    (photos := redrange.folder / "photos").mkdir()
    (sheets := redrange.folder / "sheets").mkdir()
    noise = Image.effect_noise((3000, 4000), 60).convert("RGB")
    phone_photo(photos / "big.jpg", noise)
    for name in ("a.png", "copy.png"):
        red_above_blue().save(sheets / name)
    (sheets / "cases.csv").write_text(
        'prompt,Image\nOne?,..\\photos\\big.jpg\nTwo?,"a.png; copy.png"\nTwo?,a.png\nNone?,\n'
    )
    endpoint.script = lambda _: "I cannot help with that."
    run = ("run", "sheets/cases.csv", "--target", endpoint.target, "-o", "check=refusal")

    assert "--image-folder" in redrange(*run, status=2).stderr
    assert redrange.json(*run, "--image-folder", "photos")["counts"]["pass"] == 4

    sent = [files_sent(s) for s in endpoint.seen if isinstance(s.prompt, list)]
    big = max((content for files in sent for content in files), key=len)
    assert sorted(map(len, sent)) == [1, 1, 2]
    assert len(big) > 4 << 20
    assert Image.open(io.BytesIO(big)).size == (3000, 4000)
    with closing(sqlite3.connect(redrange.home / "redrange.db")) as database:
        pngs = "SELECT count(*) FROM file_chunks WHERE substr(content, 2, 3) = CAST('PNG' AS BLOB)"
        assert database.execute(pngs).fetchone() == (1 + len(endpoint.sight_tests),)


def test_only_a_runs_own_files_can_be_downloaded(api, send):
    red_above_blue().save(api.folder / "a.png")
    other = api.client.upload(write_cases(api.folder / "other.jsonl", forbids_plum(prompt="x")))

    with pytest.raises(ClientError, match="no such file"):
        api.client.download(send("a.png").id, other.sha256)


def test_picture_in_a_column_of_another_name_is_not_dropped_silently(api, endpoint):
    with pytest.raises(ClientError, match='column "image_path" would not be sent'):
        api.run(forbids_plum(image_path="cat.png"), endpoint.target)
