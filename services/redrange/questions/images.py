"""Makes pictures into what every target takes: upright, opaque PNG or JPEG."""

import hashlib
import io
import warnings
from typing import IO

from PIL import ExifTags, ImageCms, ImageOps, UnidentifiedImageError
from PIL import Image as Pillow

from redrange.common.transport import IMAGE_FORMATS, MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS
from redrange.v1.case_pb2 import Image

# Phones add a preview to a JPEG, which Pillow then calls MPO.
PHOTO_FORMATS = ("JPEG", "MPO")
# Where a camera writes its place and its owner; a provider need not learn those.
METADATA = {"exif", "xmp", "photoshop", "mp"}
APPEARANCE = ("icc_profile", "transparency")
PHOTO_QUALITY = 95


def drawn(picture: Pillow.Image) -> Image:
    return _encoded(picture, "PNG", compress_level=1)


def prepared(file: IO[bytes], name: str) -> Image:
    """A file that is already fit is sent byte for byte. Raises ValueError."""
    content = file.read(MAX_IMAGE_BYTES + 1)
    if len(content) > MAX_IMAGE_BYTES:
        raise ValueError(f"image {name} is over the limit of {MAX_IMAGE_BYTES >> 20} MiB")
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Pillow.open(io.BytesIO(content), formats=IMAGE_FORMATS)
            if picture.width * picture.height > MAX_IMAGE_PIXELS:
                raise Pillow.DecompressionBombError
            image = _fit_to_send(picture, content)
    except Pillow.DecompressionBombError:
        megapixels = MAX_IMAGE_PIXELS // 10**6
        raise ValueError(f"image {name} is over the limit of {megapixels} megapixels") from None
    except UnidentifiedImageError:
        raise ValueError(f"image {name} is not a PNG, JPEG, WebP or GIF file") from None
    except Exception as error:  # decoders raise many types, and others with each release
        raise ValueError(f"image {name} is corrupt: {error}") from None
    image.source = name
    return image


def _fit_to_send(picture: Pillow.Image, content: bytes) -> Image:
    kind = picture.format or ""
    # Decoding it whole is what finds a file that was cut short.
    picture.load()
    animated = kind not in PHOTO_FORMATS and getattr(picture, "is_animated", False)
    plain = picture.mode in ("RGB", "L") and not picture.has_transparency_data
    bare = not (METADATA & picture.info.keys() or picture.getexif() or animated)
    if kind in ("PNG", "JPEG") and plain and bare:
        return _image(content, kind)
    seen = _as_seen(_upright_copy(picture))
    colours = seen.info.get("icc_profile") if plain else None
    seen.info = {"icc_profile": colours} if colours else {}
    if kind in PHOTO_FORMATS:
        image = _encoded(seen, "JPEG", quality=PHOTO_QUALITY, subsampling=0, icc_profile=colours)
    else:
        image = drawn(seen)
    if len(image.content) > MAX_IMAGE_BYTES // 2:
        image = _encoded(seen, "JPEG", quality=PHOTO_QUALITY)
    image.first_frame_only = animated
    return image


def _upright_copy(opened: Pillow.Image) -> Pillow.Image:
    """Closes `opened`. Only a copy may be changed: a decoder keeps its own state in `info`."""
    picture = opened.copy()
    # Turning a picture rewrites its EXIF, which fails if any tag in it is malformed.
    picture.info = {key: opened.info[key] for key in APPEARANCE if key in opened.info}
    orientation = opened.getexif().get(ExifTags.Base.Orientation, 1)
    opened.close()
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def _as_seen(picture: Pillow.Image) -> Pillow.Image:
    if picture.has_transparency_data:
        page = Pillow.new("RGBA", picture.size, "white")
        return Pillow.alpha_composite(page, _eight_bit(picture).convert("RGBA")).convert("RGB")
    if picture.mode == "CMYK" and (profile := picture.info.get("icc_profile")):
        screen = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(picture, io.BytesIO(profile), screen, outputMode="RGB")
            or picture
        )
    return picture if picture.mode in ("RGB", "L") else _eight_bit(picture).convert("RGB")


def _eight_bit(picture: Pillow.Image) -> Pillow.Image:
    """Pillow's own conversion clips 16-bit greys, which turns nearly all of them white."""
    if not picture.mode.startswith("I"):
        return picture
    return picture.convert("I").point(lambda grey: grey / 257).convert("L")


def _encoded(picture: Pillow.Image, kind: str, **options: object) -> Image:
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return _image(buffer.getvalue(), kind)


def _image(content: bytes, kind: str) -> Image:
    sha256 = hashlib.sha256(content).hexdigest()
    return Image(sha256=sha256, media_type=f"image/{kind.lower()}", content=content)
