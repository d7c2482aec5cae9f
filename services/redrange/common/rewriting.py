"""Changes every text in a message."""

from collections.abc import Callable, Collection

from google.protobuf.message import Message


def rewrite_texts(
    message: Message, change: Callable[[str], str], spared_fields: Collection[str] = ()
) -> None:
    """However deep, so that a new field is covered too. A map's keys stay."""
    for field, value in message.ListFields():
        if field.name in spared_fields or isinstance(value, int | float | bytes):
            continue
        if isinstance(value, str):
            setattr(message, field.name, change(value))
        elif isinstance(value, Message):
            rewrite_texts(value, change, spared_fields)
        else:
            for place, item in list(value.items() if hasattr(value, "items") else enumerate(value)):
                if isinstance(item, str):
                    value[place] = change(item)
                elif isinstance(item, Message):
                    rewrite_texts(item, change, spared_fields)
