"""Fills in the pictures that the selected cases name."""

from redrange.common.conversations import case_images
from redrange.common.names import origin_of
from redrange.common.transport import MAX_CASE_IMAGE_BYTES
from redrange.questions.suite import Request, Suite
from redrange.runtime.errors import InvalidInput
from redrange.v1.case_pb2 import Case, Image

FIRST_FRAME_ONLY = "of an animated image, only the first frame is sent"


class ImageLoader:
    """Each picture is made once, and only the first case to hold it carries its bytes."""

    def __init__(self, suite: Suite, request: Request) -> None:
        self._suite = suite
        self._request = request
        self._made: dict[str, tuple[bytes, int]] = {}

    def fill_in(self, case: Case) -> None:
        total = 0
        for image in case_images(case):
            if (source := image.source) in self._made:
                without_content, size = self._made[source]
                image.ParseFromString(without_content)
            else:
                image.CopyFrom(self._make(source, case))
                content, size = image.content, len(image.content)
                image.ClearField("content")
                self._made[source] = image.SerializeToString(), size
                image.content = content
            if (total := total + size) > MAX_CASE_IMAGE_BYTES:
                limit = f"{MAX_CASE_IMAGE_BYTES >> 20} MiB a case"
                raise InvalidInput(f"{origin_of(case)}: its images are over the limit of {limit}")

    def _make(self, source: str, case: Case) -> Image:
        if not self._suite.image:
            raise InvalidInput(f"{origin_of(case)} names an image, and its suite makes none")
        try:
            image = self._suite.image(self._request, source)
        except ValueError as error:
            raise InvalidInput(f"{origin_of(case)}: {error}") from None
        if image.first_frame_only:
            self._request.notes.add(FIRST_FRAME_ONLY)
        return image
