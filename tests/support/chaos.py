"""A stack of separate processes, and a run during which they are killed at random."""

import json
import time
from dataclasses import dataclass, field
from random import Random

from support.driving import free_port, sums
from support.endpoint import adds, says

from redrange.client import Client, result_record
from redrange.common.runs import WORST_FIRST

WORKERS = ("questions", "inference", "judge")
CASES_A_KILL = 60


class Apart:
    """Each service in a process of its own, on a port that it keeps."""

    def __init__(self, command, workers=WORKERS):
        self._command = command
        self._ports = {name: free_port() for name in (*workers, "controller")}
        self._settings = {
            f"REDRANGE_{name.upper()}_ADDRESS": f"127.0.0.1:{self._ports[name]}" for name in workers
        }
        self.address = f"127.0.0.1:{self._ports['controller']}"
        self.processes = {}
        for name in self._ports:
            self.start(name)

    def start(self, name):
        self.processes[name], _ = self._command.serve(
            name, port=self._ports[name], **self._settings
        )

    def another(self, name):
        return self._command.serve(name, **self._settings)

    def kill(self, name):
        with self.processes[name] as process:
            process.kill()


def sometimes_wrong(seen, delay=0):
    return says("It is 0.", delay=delay) if "7 plus" in seen.prompt else adds(seen, delay)


@dataclass
class Aftermath:
    kills: dict = field(default_factory=dict)
    # Results that a client had read, and that were later missing or different.
    lost: int = 0
    duplicated: int = 0
    same_as_unbroken: bool = False
    cases: int = 0
    asked_again: int = 0


def kill_at_random(command, endpoint, kills, seed):
    """The victims are the four services, and the client that follows the run."""
    rng, stack, found = Random(seed), Apart(command), Aftermath(cases=CASES_A_KILL * (kills + 2))
    victims = [*stack.processes, "client"] * kills
    victims = rng.sample(victims[:kills], kills)

    def paced(seen):
        """So that every kill finds work in flight, however long the restarts take."""
        ahead = len(endpoint.seen) > CASES_A_KILL * (sum(found.kills.values()) + 1)
        return sometimes_wrong(seen, delay=2 if ahead else 0.05)

    endpoint.script = paced
    run = ("run", command.cases(sums(found.cases)), "--target", endpoint.target)
    follow = ("--server", stack.address, "--json")
    client = command.start(*run, "--concurrency", 4, *follow)
    run_id = client.stderr.readline().split()[1].rstrip(",")
    read = {}
    for victim in victims:
        time.sleep(rng.uniform(0, 0.6))
        _read_results(stack.address, run_id, read, found)
        found.kills[victim] = found.kills.get(victim, 0) + 1
        if victim == "client":
            with client:
                client.kill()
            client = command.start("resume", run_id, *follow)
            # The controller is the next victim only once the client has reached it.
            assert any(line.startswith("Run") for line in client.stderr)
        else:
            stack.kill(victim)
            stack.start(victim)
    with Client(stack.address) as reader:
        assert len(read) < found.cases, "the run ended before the last kill"
        endpoint.script = sometimes_wrong
        output, errors = client.communicate(timeout=600)
        assert client.returncode == 0, errors
        ids = _read_results(stack.address, run_id, read, found)
        found.duplicated = len(ids) - len(set(ids))
        found.asked_again = len(endpoint.seen) - found.cases
        broken, unbroken = json.loads(output), command.json(*run, *follow[:2])
        same_rows = read == {r["case_id"]: r for r in map(result_record, reader.results("last"))}
    same_totals = all(broken[key] == unbroken[key] for key in ("counts", "metrics"))
    found.same_as_unbroken = same_rows and same_totals
    return found


def _read_results(address, run_id, read, found):
    with Client(address) as client:
        records = [result_record(result) for result in client.results(run_id, WORST_FIRST)]
    now = {record["case_id"]: record for record in records}
    found.lost += sum(now.get(case_id) != record for case_id, record in read.items())
    read |= now
    return [record["case_id"] for record in records]
