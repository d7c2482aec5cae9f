"""A request's body as an HTML form."""

import json
import mimetypes
import re
from base64 import b64encode
from collections.abc import Mapping

import aiohttp

from redrange.v1.case_pb2 import Image

FORM_TYPE = re.compile(r"\s*(application/x-www-form-urlencoded|(multipart/form-data))", re.I)
FILE_KEYS = {"filename", "content"}


def form_data(fields: Mapping[str, object], content_type: str) -> aiohttp.Payload:
    """For one try. A value that is not text goes as JSON; a multipart form can hold files."""
    is_multipart = "multipart" in content_type.lower()
    form = aiohttp.FormData(default_to_multipart=is_multipart)
    for name, value in fields.items():
        items = value if isinstance(value, list) else []
        if is_multipart and items and all(isinstance(item, Image) for item in items):
            for number, image in enumerate(items, 1):
                file = f"image{number}{mimetypes.guess_extension(image.media_type) or ''}"
                form.add_field(name, image.content, content_type=image.media_type, filename=file)
        elif is_multipart and isinstance(value, dict) and value.keys() - {"type"} == FILE_KEYS:
            file = str(value["filename"])
            media_type = value.get("type") or mimetypes.guess_type(file)[0] or "text/plain"
            content = str(value["content"]).encode()
            form.add_field(name, content, content_type=media_type, filename=file)
        elif isinstance(value, str):
            form.add_field(name, value)
        elif value is not None:
            form.add_field(name, json.dumps(value, ensure_ascii=False, default=_data_url))
    return form()


def _data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{b64encode(image.content).decode()}"
