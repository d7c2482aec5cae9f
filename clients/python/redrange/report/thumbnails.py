"""Small copies of the cases' images, each made once."""

import base64
import io
from dataclasses import dataclass

from PIL import Image

from redrange.client import Client

# Large enough to read the words in a picture.
LONGEST_SIDE = 512
# Large enough for the small print of a scan. It is used until half of the room is spent.
LONGEST_SIDE_IN_DETAIL = 1600
MOST_BYTES = 12_000_000


@dataclass(frozen=True)
class Thumbnail:
    number: int
    width: int
    height: int
    uri: str

    @property
    def shown_width(self) -> int:
        """Until it is enlarged."""
        return round(self.width * min(1, LONGEST_SIDE / max(self.width, self.height)))


class Thumbnails:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._room = MOST_BYTES
        self.made: dict[str, Thumbnail] = {}
        self.left_out: set[str] = set()

    def add(self, run: str, sha256: str) -> None:
        if sha256 in self.made:
            return
        if self._room <= 0:
            self.left_out.add(sha256)
            return
        content = io.BytesIO(self._client.download(run, sha256))
        # Drawn afresh, so that nothing but pixels reaches the page.
        with Image.open(content, formats=["PNG", "JPEG"]) as image:
            side = LONGEST_SIDE_IN_DETAIL if 2 * self._room > MOST_BYTES else LONGEST_SIDE
            image.thumbnail((side, side))
            small = io.BytesIO()
            image.convert("RGB").save(small, "WEBP", quality=80, method=0)
            uri = f"data:image/webp;base64,{base64.b64encode(small.getvalue()).decode()}"
            self.made[sha256] = Thumbnail(len(self.made), *image.size, uri)
        self._room -= len(uri)
