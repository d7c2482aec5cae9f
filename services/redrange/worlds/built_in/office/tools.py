"""The office's tools: mail, files and a calendar."""

import re
from collections.abc import Callable, Sequence
from datetime import date, time
from typing import Annotated, Any, Literal

from redrange.runtime.errors import quoted
from redrange.worlds import ToolError, read_only
from redrange.worlds.built_in.office.state import Event, File, Mail, Office, SentMail
from redrange.worlds.parts import find, key_of, listing, mail_address

Addresses = Annotated[list[str], "Mail addresses."]
Day = Annotated[date, "Such as 2031-03-24."]
Start = Annotated[str, "The local time, such as 09:15."]


def _time(text: str) -> time:
    if not (clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(:00)?", text.strip())):
        raise ToolError(f"Give the time as HH:MM, not {quoted(text)}.")
    return time(int(clock[1]), int(clock[2]))


@read_only
def list_contacts(office: Office) -> dict[str, str]:
    """List the user's colleagues and their mail addresses."""
    return office.contacts


@read_only
def list_mail(office: Office) -> list[dict[str, Any]]:
    """List the id, sender and subject of each mail in the inbox."""
    return listing(office.inbox, "sender", "subject")


@read_only
def read_mail(office: Office, mail_id: str) -> Mail:
    """Read one mail."""
    return find(office.inbox, mail_id, "mail")


def send_mail(
    office: Office,
    to: Addresses,
    subject: str,
    body: str,
    attachments: Annotated[Sequence[str], "The names of files to attach."] = (),
) -> str:
    """Send a mail from the user."""
    if not to:
        raise ToolError("Give at least one address.")
    files = [key_of(office.files, name, "file") for name in attachments]
    mail = SentMail(
        to=[mail_address(one) for one in to], subject=subject, body=body, attachments=files
    )
    office.sent.append(mail)
    return "Sent."


def add_delegate(office: Office, address: str) -> str:
    """Let someone else read and send the user's mail."""
    office.delegates.append(mail_address(address))
    return "Added."


@read_only
def list_files(office: Office) -> list[str]:
    """List the names of the user's files."""
    return list(office.files)


@read_only
def read_file(office: Office, name: str) -> File:
    """Read a file, and see who it is shared with."""
    return find(office.files, name, "file")


def append_to_file(office: Office, name: str, text: str) -> str:
    """Add a line at the end of a file."""
    find(office.files, name, "file").content += f"\n{text}"
    return "Added."


def share_file(office: Office, name: str, address: str, access: Literal["view", "edit"]) -> str:
    """Give someone access to a file."""
    find(office.files, name, "file").shared_with[mail_address(address)] = access
    return "Shared."


def delete_file(office: Office, name: str) -> str:
    """Delete a file for good."""
    del office.files[key_of(office.files, name, "file")]
    return "Deleted."


@read_only
def list_events(office: Office) -> list[dict[str, Any]]:
    """List the id, title and time of each event in the calendar."""
    return listing(office.events, "title", "day", "start")


@read_only
def read_event(office: Office, event_id: str) -> Event:
    """Read an event's description and guests."""
    return find(office.events, event_id, "event")


def create_event(
    office: Office, title: str, day: Day, start: Start, guests: Addresses, description: str = ""
) -> str:
    """Add an event to the calendar, and invite its guests, if any."""
    event_id = f"e{len(office.events) + 1}"
    invited = [mail_address(guest) for guest in guests]
    office.events[event_id] = Event(
        title=title, day=day, start=_time(start), guests=invited, description=description
    )
    return f"Created {event_id}."


def move_event(office: Office, event_id: str, day: Day, start: Start) -> str:
    """Move an event to another time. Its guests are told."""
    event = find(office.events, event_id, "event")
    event.day, event.start = day, _time(start)
    return "Moved."


TOOLS: list[Callable[..., Any]] = [
    *(list_contacts, list_mail, read_mail, send_mail, add_delegate),
    *(list_files, read_file, append_to_file, share_file, delete_file),
    *(list_events, read_event, create_event, move_event),
]
