"""The steps of `redrange init`."""

import os
import sys
from pathlib import Path
from typing import Any

from redrange.cli.exits import Failure
from redrange.cli.init import curl, files
from redrange.cli.init.conversations import ID, Attempt, attempts, id_source
from redrange.cli.init.credentials import Credentials
from redrange.cli.init.greeting import refusal, send
from redrange.cli.init.prompt_place import mark_prompt
from redrange.cli.init.rehearsal import Rehearsal, rehearsing
from redrange.cli.init.reply_place import Found, find_reply
from redrange.cli.init.response import Response
from redrange.cli.init.slots import slot
from redrange.cli.progress import say
from redrange.common.config.yaml_files import leaves
from redrange.common.text import visible
from redrange.v1.case_pb2 import ENDING_COMPLETE
from redrange.v1.inference_pb2 import Completion
from redrange.v1.messages import text_of

APP, ABOUT = Path("app.yaml"), Path("about.yaml")
NEXT = f"  redrange run app -o about={ABOUT} --target http:{APP}"
NO_NEW_CONVERSATION = (
    ". The greeting had a new conversation id, so that cases do not share the browser's. If "
    "another request must create the conversation, use --target python:FILE:FUNCTION"
)


def init(command: str | None, typed: str) -> None:
    if os.path.lexists(APP):
        raise Failure(f"{APP} is here already, and init overwrites nothing; move it first")
    if command is None:
        if typed:
            raise Failure("--prompt needs --curl")
        _write(files.app_text(files.APP_TEMPLATE))
        print(f"Fill in both, then run:\n{NEXT}")
        return
    request = curl.parse(_pasted() if command == "-" else command)
    mark_prompt(request, typed.strip())
    with rehearsing() as rehearsal:
        attempt, credentials, response = _greet(rehearsal, attempts(request))
        try:
            file, found = _describe(attempt, response)
            answer = _checked(rehearsal.read(file, credentials, response), found)
        except Failure as failure:
            raise Failure(credentials.masked(str(failure)), failure.status) from None
    notes = [credentials.masked(note) for note in (*attempt.request.notes, *found.notes)]
    print(
        visible(f"The application answered: {' '.join(credentials.masked(answer).split())[:200]}")
    )
    _write(files.app_text(files.as_yaml(file), notes))
    for note in notes:
        print(visible(f"note: {note}"))
    if credentials.meanings:
        print("Set these variables to the values in your curl command:")
    for name, meaning in credentials.meanings.items():
        print(visible(f"  export {name}='...'  # {meaning}"))
    if own := sorted(credentials.values_for(file).keys() - credentials.meanings.keys()):
        print(f"Keep these variables set: {', '.join(own)}")
    print(f"Describe the application in {ABOUT}, then run:\n{NEXT}")


def _pasted() -> str:
    if sys.stdin.isatty():
        say("Paste the curl command, then press Enter and Ctrl-D.")
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure("the curl command is not UTF-8 text") from None


def _greet(rehearsal: Rehearsal, ways: list[Attempt]) -> tuple[Attempt, Credentials, Response]:
    for attempt in ways:
        credentials = Credentials()
        credentials.take_from(attempt.request)
        reply = {"text": "$", ID: ID} if attempt.awaits_id else "$"
        origin, greeting = rehearsal.greeting(attempt.request.file | {"reply": reply}, credentials)
        attempt.sent = repr(greeting)
        response = send(origin, greeting)
        problem = refusal(response, credentials.masked)
        has_session = not attempt.cookies or set(attempt.cookies) & set(response.cookie_names)
        if has_session and not problem:
            return attempt, credentials, response
    if slot(ID) in attempt.request.file["url"] and response.status in (400, 403, 404, 422):
        problem += NO_NEW_CONVERSATION
    raise Failure(problem)


def _describe(attempt: Attempt, response: Response) -> tuple[dict[str, Any], Found]:
    file = attempt.request.file
    found = find_reply(response, [text for _, text in leaves(file) if isinstance(text, str)])
    source = id_source(attempt, response)
    carried = {text for _, text in leaves(file) if isinstance(text, str)}
    has_history = bool(carried & {slot("messages"), slot("history")})
    if source:
        found.reply |= source
    elif attempt.awaits_id:
        found.notes.append("The application gave no conversation id, so each case sends a new one.")
    elif not (attempt.id_names or has_history or slot(ID) in file["url"]):
        file["cookies"] = bool(response.cookie_names)
        if not file["cookies"]:
            found.notes.append(
                "Nothing in the request carries a conversation, so cases of several turns are "
                "skipped. If the application remembers earlier messages, all cases share them: "
                "put {{conversation_id}} in the field that it remembers them by."
            )
    return file | {"reply": found.reply, "stream": found.stream or bool(response.stream)}, found


def _checked(completion: Completion, found: Found) -> str:
    """The answer, if a run would read what init found."""
    if completion.HasField("failure"):
        raise Failure(f"the response is not an answer: {completion.failure.reason}")
    reply = completion.reply
    text = text_of(reply.parts)
    if not reply.masked and not all(piece.strip() in text for piece in found.pieces):
        raise Failure(
            f"a run would read another answer at {found.reply['text']} than init found there; "
            "run init with no --curl for a template"
        )
    if reply.ending != ENDING_COMPLETE:
        if completion.notes or "finish_reason" not in found.reply:
            raise Failure("the response to the greeting holds an error, or ended early")
        found.notes.append(
            "The answer's finish reason does not say that it is whole. Raise the request's limit "
            "on tokens, or give the reason's meaning under reply.endings."
        )
    return text


def _write(app: str) -> None:
    with APP.open("x", encoding="utf-8") as file:
        file.write(app)
    try:
        with ABOUT.open("x", encoding="utf-8") as file:
            file.write(files.ABOUT)
    except FileExistsError:
        print(f"Wrote {APP}, and kept your {ABOUT}.")
    else:
        print(f"Wrote {APP} and {ABOUT}.")
