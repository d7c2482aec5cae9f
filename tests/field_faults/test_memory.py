"""Long replies are streamed and paged by every command that touches them."""

import sys

from support.driving import BIN, Command, forbids_plum

# One long word is quick to judge, so few replies wait for the judge.
REPLY = "x" * 200_000 + " PLUM"
# Enough to dwarf the pages in flight, which take up to 50 MB however long the run is.
REPLIES = 1000
# A child's peak counts the memory of the process that started it, so a small one stands between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def test_no_command_holds_all_the_replies_at_once(tmp_path, endpoint):
    redrange = Command(tmp_path, (sys.executable, "-ISc", MEASURED, BIN / "redrange"))
    endpoint.script = lambda seen: REPLY
    run = ("run", redrange.cases(forbids_plum()), "--target", endpoint.target, "--concurrency", 2)

    of_one_reply = int(redrange(*run).stdout)
    peaks = {"run": int(redrange(*run, "--repeat", REPLIES).stdout)}
    readers = {
        "show": redrange.start("show", "last"),
        "jsonl": redrange.start("export", "last"),
        "csv": redrange.start("export", "last", "--format", "csv"),
        "report": redrange.start("report", "last"),
    }
    peaks |= {name: int(process.communicate(timeout=400)[0]) for name, process in readers.items()}

    shares = {name: (peak - of_one_reply) / REPLIES / len(REPLY) for name, peak in peaks.items()}
    # One case is asked again, to tell its one reply from an outage.
    assert len(endpoint.seen) == 1 + REPLIES + 1
    # A report also holds its shortened cases, whose size has a fixed limit.
    assert shares.pop("report") < 0.9
    assert max(shares.values()) < 0.5, shares
