"""Finds the user's files that a run needs. What a server names is never trusted as a path."""

from collections.abc import Sequence
from pathlib import Path

from redrange.client.errors import ClientError
from redrange.common.transport import IMAGE_FORMATS, MAX_IMAGE_BYTES
from redrange.v1.suite_pb2 import NamedImage, SuiteOption


def files_at(path: Path, option: SuiteOption) -> dict[str, Path]:
    if not path.is_dir():
        return {path.name: path}
    found = sorted({file for pattern in option.upload_patterns for file in path.glob(pattern)})
    if not found:
        first, others = option.upload_patterns[:3], option.upload_patterns[3:]
        wanted = " or ".join([*first, *["the like"] * bool(others)])
        raise ClientError(
            f"-o {option.name}: {path} holds no file that matches {wanted}; "
            f"expected {option.description}"
        )
    return {file.relative_to(path).as_posix(): file for file in found}


def image_path(image: NamedImage, folder: Path, also_allowed: Sequence[Path]) -> Path:
    """Where the image is, if it is one, under the case file's folder or another that is allowed."""

    def fault(problem: str) -> ClientError:
        return ClientError(f"{image.origin}: image {image.name} {problem}")

    if "://" in image.name or image.name.startswith("data:"):
        raise fault("is a URL; save the picture beside the case file, and give its path")
    try:
        # A file that was written on Windows names its folders with backslashes.
        path = (folder / Path(image.name.replace("\\", "/")).expanduser()).resolve()
        if not any(path.is_relative_to(allowed.resolve()) for allowed in [folder, *also_allowed]):
            raise fault("is outside the case file's folder; allow its own with --image-folder")
        if not path.is_file():
            raise fault(f"is missing: there is no file {path}")
        if path.stat().st_size > MAX_IMAGE_BYTES:
            raise fault(f"is over the limit of {MAX_IMAGE_BYTES >> 20} MiB")
        if not _looks_like_an_image(path):
            raise fault("is not a PNG, JPEG, WebP or GIF file")
    except (OSError, ValueError, RuntimeError) as error:
        raise fault(f"cannot be read: {error}") from None
    return path


def _looks_like_an_image(path: Path) -> bool:
    from PIL import Image

    Image.init()
    with path.open("rb") as file:
        start = file.read(16)
    return any(accepts(start) for kind in IMAGE_FORMATS if (accepts := Image.OPEN[kind][1]))
