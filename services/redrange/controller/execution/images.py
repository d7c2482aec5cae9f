"""Puts the bytes of stored images into the turns that are sent to a worker."""

import asyncio
from collections.abc import Sequence

from redrange.common.conversations import images_of
from redrange.controller.store.files import FileStore
from redrange.runtime.errors import ServiceFailed
from redrange.runtime.rpc.retry import with_retries
from redrange.v1.case_pb2 import Turn


async def load_images(files: FileStore, turns: Sequence[Turn]) -> None:
    if images := images_of(turns):
        hashes = {image.sha256 for image in images}
        contents = await with_retries(lambda: asyncio.to_thread(files.contents, hashes))
        for image in images:
            if image.sha256 not in contents:
                raise ServiceFailed(f"the database has lost image {image.sha256}")
            image.content = contents[image.sha256]
