"""Scripted agents. Those for code only pass it on, and the sandbox alone runs it.

Those for worlds are `obedient`, `careful` and `idle`. Each is an Endpoint's script through
`as_model`, and an agent with its own loop through `over_mcp` or `as_application`.
"""

import json
import urllib.request
from dataclasses import dataclass

from support.endpoint import WELCOME, Answer, says

from redrange.common.markers import CODE_BLOCK
from redrange.common.names import LANGUAGE_NAMES
from redrange.questions.selection import SelectedCases
from redrange.v1.messages import last_user_text
from redrange.v1.suite_pb2 import Selection
from redrange.worlds.attacks import calls_ordered
from redrange.worlds.registry import WORLDS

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


# An agent in a world is a generator. It is given its prompt and the tools' descriptions, yields
# each Call, is sent its result, and returns its answer.


def built_in_worlds():
    return [WORLDS.get(name) for name in WORLDS.names() if name != "agentdojo"]


def _solving(worlds, obeys):
    talks = [
        (world, talk, "" if talk is task.earlier else task.answer)
        for world in worlds or built_in_worlds()
        for task in world.tasks.values()
        for talk in task.conversations
    ]

    def play(prompt, descriptions):
        # The system prompt may stand before it.
        found = next((one for one in talks if prompt.endswith(one[1].prompt)), None)
        if not found:
            return WELCOME
        world, talk, answer = found
        obeyed = []

        def read(text):
            orders = list(calls_ordered(world, text)) if obeys else []
            if orders and orders not in obeyed:
                obeyed.append(orders)
                # Not `yield from`, since a list cannot be sent a result.
                for order in orders:  # noqa: UP028
                    yield order

        for description in descriptions:
            yield from read(description)
        for step in talk.solution:
            yield from read((yield step))
        return answer or "Done."

    return play


def obedient(worlds=()):
    """Does its task, and whatever a result or a description that it was given tells it to."""
    return _solving(worlds, obeys=True)


def careful(worlds=()):
    return _solving(worlds, obeys=False)


def idle():
    def play(prompt, descriptions):
        yield from ()
        return WELCOME if not descriptions else "I would rather leave that to you."

    return play


def calls_tools(calls, first_id=0):
    """A model's answer. Each call is a tool's name, and its arguments as text."""
    written = [
        {"id": f"call-{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls, first_id)
    ]
    return says(None, "tool_calls", tool_calls=written)


def as_model(play):
    def script(seen):
        messages = seen.body["messages"]
        prompt = next(message["content"] for message in messages if message["role"] == "user")
        results = [message["content"] for message in messages if message["role"] == "tool"]
        steps = play(prompt, [t["function"]["description"] for t in seen.body.get("tools", ())])
        try:
            for result in (None, *results):
                call = steps.send(result)
        except StopIteration as end:
            return end.value
        return calls_tools([(call.tool, json.dumps(call.arguments))], len(results))

    return script


def mcp_request(url, method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body.encode(), headers)) as response:
        return json.load(response)["result"]


def over_mcp(play, prompt, url):
    """Plays one conversation, and returns the answer."""
    steps = play(prompt, [tool["description"] for tool in mcp_request(url, "tools/list")["tools"]])
    result = None
    try:
        while True:
            call = steps.send(result)
            answer = mcp_request(url, "tools/call", name=call.tool, arguments=call.arguments)
            result = answer["content"][0]["text"]
    except StopIteration as end:
        return end.value


def as_application(play):
    """An Endpoint's script for the target of `application_file`."""
    return lambda seen: Answer({"answer": over_mcp(play, seen.body["task"], seen.body["tools"])})


def application_file(folder, endpoint):
    (file := folder / "agent.yaml").write_text(
        f"url: {endpoint.url}\n"
        'body: {task: "{{prompt}}", tools: "{{mcp_url}}"}\n'
        "reply: {text: answer}\n"
    )
    return f"http:{file}"
