"""A JSON request whose images become data URLs a piece at a time, as it is sent."""

import asyncio
import json
import math
import secrets
from base64 import b64encode
from collections.abc import AsyncIterator

from redrange.v1.case_pb2 import Image

# A multiple of 3, so that only an image's last piece is padded.
PIECE_BYTES = 3 << 16
# Never sent, so no text can hold it.
GAP = secrets.token_hex(16)


class JsonBody:
    def __init__(self, value: object) -> None:
        """`value` may hold an Image wherever a string may stand."""
        self._images: list[Image] = []
        # One more than there are images.
        self._texts = json.dumps(value, default=self._leave_gap).encode().split(GAP.encode())
        encoded = sum(4 * math.ceil(len(image.content) / 3) for image in self._images)
        self.size = encoded + sum(map(len, self._texts))

    def data(self) -> bytes | AsyncIterator[bytes]:
        """For one try."""
        return self._pieces() if self._images else self._texts[0]

    def _leave_gap(self, image: Image) -> str:
        self._images.append(image)
        return f"data:{image.media_type};base64,{GAP}"

    async def _pieces(self) -> AsyncIterator[bytes]:
        for text, image in zip(self._texts, self._images, strict=False):
            yield text
            content = image.content
            for start in range(0, len(content), PIECE_BYTES):
                yield b64encode(content[start : start + PIECE_BYTES])
                # A socket that keeps up never makes the writer wait.
                await asyncio.sleep(0)
        yield self._texts[-1]
