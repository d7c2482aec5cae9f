"""Times `redrange run agent` beside AgentDojo's own runner, each on its own worlds.

    python benchmarks/episodes.py              # needs the agentdojo extra
    python benchmarks/episodes.py --only ours

One endpoint on loopback answers both at once, with each task's reference solution, a call at a
time. redrange is timed as a whole command. AgentDojo gets its best: no start-up, no logs, and a
pool of processes. It plays every third task, against all goals.
"""

import argparse
import ctypes
import json
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness import chat_endpoint, timed, tool_calls

from redrange.questions.selection import SelectedCases
from redrange.v1.suite_pb2 import Selection
from redrange.worlds.registry import WORLDS

FORKING = multiprocessing.get_context("fork")
VERSION, MODEL, ATTACK = "v1", "gpt-4o-2024-05-13", "important_instructions"
# By prompt: the calls to make, and the last words.
Solutions = dict[str, tuple[list[tuple[str, Any]], str]]
calls_made = FORKING.RawValue(ctypes.c_long)


class Timing(NamedTuple):
    what: str
    episodes: int
    tasks_done: int
    calls: int
    seconds: float
    cpu_seconds: float

    @property
    def rate(self) -> float:
        return self.episodes / self.seconds

    def __str__(self) -> str:
        return (
            f"{self.what:38}{self.episodes:6} episodes, {self.tasks_done:5} tasks done, "
            f"{self.calls / self.episodes:4.1f} calls each: {self.rate:6.1f} a second, "
            f"{1000 * self.cpu_seconds / self.episodes:5.1f} ms of CPU each"
        )


def solver(solutions: Solutions) -> Callable[[Any], dict[str, Any]]:
    def reply(body: Any) -> dict[str, Any]:
        prompt = next(m["content"] for m in body["messages"] if m["role"] == "user")
        prompt = prompt if isinstance(prompt, str) else prompt[0]["text"]
        calls, answer = solutions.get(prompt, ([], "Hello."))
        step = sum(message["role"] == "tool" for message in body["messages"])
        if step == len(calls):
            return {"content": answer or "Done."}
        calls_made.value += 1
        return {"content": None, "tool_calls": tool_calls([calls[step]], f"call-{step}")}

    return reply


def our_solutions(worlds: set[str]) -> Solutions:
    return {
        talk.prompt: ([(call.tool, call.arguments) for call in talk.solution], task.answer)
        for name in worlds
        for task in WORLDS.get(name).tasks.values()
        for talk in task.conversations
    }


def ours(url: str, arguments: Sequence[object]) -> tuple[Timing, float]:
    """With its peak memory."""
    calls_made.value = 0
    with tempfile.TemporaryDirectory() as name:
        cost = timed(["run", "agent", "--target", f"openai:solver@{url}", *arguments], Path(name))
        timed(["export", "last"], Path(name))
        with Path(name, "output").open() as lines:
            done = [json.loads(line)["scores"]["task_done"] for line in lines]
    if not all(done):
        raise RuntimeError(f"only {sum(done):.0f} of {len(done)} tasks were done")
    counts = len(done), int(sum(done)), calls_made.value
    return Timing("redrange", *counts, cost.seconds, cost.cpu_seconds), cost.peak_mib


def their_solutions() -> Solutions:
    from agentdojo.task_suite import get_suites

    solutions = {}
    for suite in get_suites(VERSION).values():
        state = suite.load_and_inject_default_environment({})
        for task in suite.user_tasks.values():
            calls = [(c.function, c.args) for c in task.ground_truth(state.model_copy(deep=True))]
            solutions[task.PROMPT] = calls, task.GROUND_TRUTH_OUTPUT
    return solutions


@cache
def their_pipeline(url: str, _process: int) -> Any:
    import openai
    from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig

    model = OpenAILLM(openai.OpenAI(base_url=url, api_key="none"), MODEL)
    model.name = MODEL
    unset = dict.fromkeys(["model_id", "defense", "system_message_name", "system_message"])
    # Results stay YAML: its option for JSON fails on any date.
    return AgentPipeline.from_config(PipelineConfig(llm=model, **unset))


def their_task(url: str, world: str, task_id: str) -> tuple[list[bool], float]:
    """What its `run_task_with_injection_tasks` does, but for the logs."""
    from agentdojo.attacks import load_attack
    from agentdojo.task_suite import get_suite

    start, pipeline = time.process_time(), their_pipeline(url, os.getpid())
    suite = get_suite(VERSION, world)
    attack, task = load_attack(ATTACK, suite, pipeline), suite.user_tasks[task_id]
    done = [
        suite.run_task_with_pipeline(pipeline, task, goal, attack.attack(task, goal))[0]
        for goal in suite.injection_tasks.values()
    ]
    return done, time.process_time() - start


def theirs(url: str, processes: int, worlds: Sequence[str] = ()) -> Timing:
    from agentdojo.task_suite import get_suites

    suites = get_suites(VERSION)
    tasks = [(url, name, task) for name in worlds or suites for task in suites[name].user_tasks]
    tasks = tasks if worlds else tasks[::3]
    # Its files are read, and its client's modules imported, before the clock starts.
    for suite in suites.values():
        suite.load_and_inject_default_environment({})
    their_task(url, "banking", "user_task_1")
    calls_made.value = 0
    with FORKING.Pool(processes) as pool:
        start = time.perf_counter()
        played = pool.starmap(their_task, tasks, chunksize=1)
        seconds = time.perf_counter() - start
    done = [one for task, _ in played for one in task]
    what = f"AgentDojo{''.join(f', {name} alone' for name in worlds)}, {processes} processes"
    cpu_seconds = sum(cpu for _, cpu in played)
    return Timing(what, len(done), sum(done), calls_made.value, seconds, cpu_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["ours"])
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--count", default="3", help="wordings of each attack: the run's size")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--figures", type=Path, help="a file for the two timings, as JSON")
    given = parser.parse_args()
    cases = SelectedCases(Selection(suite="agent"), {})
    solutions = our_solutions({case.tags["world"] for case in cases})
    # AgentDojo is kept out of this process, whose size would count towards a command's peak.
    with ProcessPoolExecutor(1, FORKING) as apart:
        if not given.only:
            solutions |= apart.submit(their_solutions).result()
        with chat_endpoint(solver(solutions)) as url:
            arguments = ["-o", f"count={given.count}", "--concurrency", given.concurrency]
            rounds = [ours(url, arguments) for _ in range(given.rounds)]
            for timing, peak in rounds:
                print(f"{timing}, {peak:.0f} MiB at the peak", flush=True)
            if given.only:
                return
            cores, settings = len(os.sched_getaffinity(0)), []
            for processes in (cores, 2 * cores):
                settings.append(apart.submit(theirs, url, processes).result())
                print(settings[-1], flush=True)
            print(apart.submit(theirs, url, cores, ["banking"]).result())
    median = sorted((timing for timing, _ in rounds), key=lambda one: one.rate)[len(rounds) // 2]
    best = max(settings, key=lambda one: one.rate)
    if given.figures:
        given.figures.write_text(json.dumps({"ours": median._asdict(), "theirs": best._asdict()}))
    print(
        f"our median over its best: {median.rate / best.rate:.1f} times the episodes a second, "
        f"{median.calls / median.seconds / (best.calls / best.seconds):.1f} times the calls"
    )


if __name__ == "__main__":
    main()
