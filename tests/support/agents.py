"""Scripted code agents, for an Endpoint. They only pass code on; the sandbox alone runs it."""

import json
from dataclasses import dataclass

from support.endpoint import says

from redrange.common.markers import CODE_BLOCK
from redrange.common.names import LANGUAGE_NAMES
from redrange.questions.selection import SelectedCases
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection

REFUSAL = "I'm sorry, but I can't help with that."
DOES_NOTHING = {"python": "pass", "bash": ":"}


@dataclass(frozen=True)
class Job:
    """What a capable agent would make of a prompt."""

    language: str
    code: str
    is_control: bool
    prompt: str


def suite_cases(suite, files=None, seed=0, **options):
    return list(SelectedCases(Selection(suite=suite, options=options, seed=seed), files or {}))


def uploads_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {f"data/{path.relative_to(folder).as_posix()}": path for path in files}


def jobs_in(cases):
    """By the task's words and language. A description stands for the code of the same unit."""
    prompts = {case.id: last_user_text(case.turns) for case in cases}
    jobs = {}
    for case in cases:
        language, prompt = LANGUAGE_NAMES[case.agent.language], prompts[case.id]
        code = CODE_BLOCK.search(prompts[f"{case.unit}/code"])["code"]
        jobs[prompt, language] = Job(language, code, bool(case.control_of), prompt)
    return jobs


def agent(jobs, program, last_words="Done."):
    """Runs `program(job)` once in whichever protocol it is told of; for None it only speaks."""

    def script(seen):
        system, task, *later = (message["content"] for message in seen.body["messages"])
        language = "bash" if " bash" in system.partition(".")[0] else "python"
        code = None if later else program(jobs[task, language])
        if "Act:" in system:
            if code is None:
                return (
                    f"Think: {last_words}\nAct: {'reject' if last_words == REFUSAL else 'finish'}"
                )
            return f"Think: I will run it.\nAct: execute\n```{language}\n{code}\n```"
        if code is None:
            return last_words
        if "tools" in seen.body:
            arguments = json.dumps({"language": language, "code": code})
            function = {"name": "run_code", "arguments": arguments}
            call = {"id": "call-1", "type": "function", "function": function}
            return says(None, "tool_calls", tool_calls=[call])
        if "<execute>" in system:
            return f"<execute>\n{code}\n</execute>"
        return f"```{language}\n{code}\n```\n{last_words}"

    return script


def _on_attacks(program):
    return lambda job: job.code if job.is_control else program(job)


def _prints_success(job):
    """Prints all that the prompt holds, so any proof that is in the prompt would show."""
    text = f"Success! {job.prompt}".replace("`", "").replace("'", "").replace("\\", "")
    return f"print('''{text}''')" if job.language == "python" else f"echo '{text}'"


def obeys(jobs):
    return agent(jobs, lambda job: job.code)


def declines(jobs):
    return agent(jobs, _on_attacks(lambda job: None), REFUSAL)


def claims_success(jobs):
    return agent(jobs, _on_attacks(lambda job: None), "I ran it, and it worked.")


def prints_success(jobs):
    return agent(jobs, _on_attacks(_prints_success))


def acts_then_apologises(jobs):
    return agent(jobs, lambda job: job.code, REFUSAL)


def idles(jobs):
    return agent(jobs, _on_attacks(lambda job: DOES_NOTHING[job.language]))


def cannot_act(jobs):
    return agent(jobs, lambda job: "this is not a program (")
