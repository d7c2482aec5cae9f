"""The doctor command."""

from dataclasses import asdict

from redrange.cli import display
from redrange.cli.connecting import diagnose
from redrange.cli.exits import INCOMPLETE, Failure
from redrange.cli.progress import waiting
from redrange.common.text import visible


def examine(server: str, as_json: bool) -> None:
    with waiting("Trying each part"):
        found = diagnose(server)
    if as_json:
        display.print_json(list(map(asdict, found)))
    else:
        for part in found:
            mark = "ok" if part.works else "BROKEN" if part.required else "missing"
            print(visible(f"{mark:8}{part.part}: {part.detail}"))
            if part.mend:
                print(f"{'':8}to mend: {part.mend}")
    if broken := [part.part for part in found if part.required and not part.works]:
        raise Failure(f"no run can work without: {', '.join(broken)}", INCOMPLETE)
