"""Plain inputs that must not end in an internal error."""

import base64
import io
import struct

import pytest
from PIL import ExifTags, Image
from support.driving import forbids_plum

RED, BLUE = (255, 0, 0), (0, 0, 255)


def test_every_kind_of_webp_picture_arrives_upright(redrange, endpoint):
    flag = Image.new("RGB", (40, 80), BLUE)
    flag.paste(RED, (0, 0, 40, 40))
    clear_corner = flag.convert("RGBA")
    clear_corner.putpixel((39, 0), (0, 0, 0, 0))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.Base.Make] = "a camera"
    # Text in a tag that should hold a number.
    tags = [struct.pack(">H", tag) for tag in (ExifTags.Base.Make, ExifTags.Base.XResolution)]
    sideways = flag.transpose(Image.Transpose.ROTATE_90)
    pictures = {
        "plain.webp": (flag, {}),
        "lossless.webp": (flag, {"lossless": True}),
        "clear.webp": (clear_corner, {}),
        "animated.webp": (flag, {"save_all": True, "append_images": [flag.rotate(180)]}),
        "sideways.webp": (sideways, {"exif": exif}),
        "odd-exif.webp": (sideways, {"exif": exif.tobytes().replace(*tags)}),
    }
    for name, (picture, options) in pictures.items():
        picture.save(redrange.folder / name, **options)
    endpoint.script = lambda _: "A flag."
    cases = redrange.cases(forbids_plum(image=list(pictures), check="contains", expected="flag"))

    run = redrange.json("run", cases, "--target", endpoint.target)

    assert run["counts"]["pass"] == 1
    (parts,) = [seen.prompt for seen in endpoint.seen if "Say the word." in str(seen.prompt)]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    assert len(urls) == len(pictures)
    for url in urls:
        sent = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
        assert (sent.format, sent.size, dict(sent.getexif())) == ("PNG", (40, 80), {})
        top_and_bottom = [*sent.getpixel((5, 5)), *sent.getpixel((5, 75))]
        assert top_and_bottom == pytest.approx([*RED, *BLUE], abs=8)
