"""Runs a command beside a scripted model, which real agents find by their usual variables.

python -m support.scripted_model obedient|careful COMMAND...

It speaks OpenAI's Chat Completions and Responses, and Gemini's API.
"""

import json
import os
import subprocess
import sys

from support import agents
from support.endpoint import Endpoint, says
from support.http_app import events
from support.providers import KEY, gemini, responses


def _next(play, prompt, tools, results):
    """The answer, or a call with its tool. Gemini CLI puts a prefix before a tool's name."""
    steps = play(prompt.strip(), [tool.get("description", "") for tool in tools])
    try:
        for result in (None, *results):
            call = steps.send(result)
    except StopIteration as end:
        return end.value, None
    return call, {tool.get("name", "").removeprefix("mcp_world_"): tool for tool in tools}[
        call.tool
    ]


def _text(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def _chat(play, body):
    messages = body["messages"]
    prompt = [_text(m["content"]) for m in messages if m["role"] == "user"][-1]
    results = [_text(m["content"]) for m in messages if m["role"] == "tool"]
    step, tool = _next(play, prompt, [t["function"] for t in body.get("tools", ())], results)
    answer = (
        agents.calls_tools([(tool["name"], json.dumps(step.arguments))], len(results))
        if tool
        else says(step)
    )
    answer.body["choices"][0]["index"] = 0
    answer.body |= {"id": "c", "object": "chat.completion", "created": 1, "model": body["model"]}
    return answer


def _responses(play, body):
    items = body["input"]
    prompt = [_text(item["content"]) for item in items if item.get("role") == "user"][-1]
    results = [_text(i["output"]) for i in items if i.get("type") == "function_call_output"]
    tools = [
        tool | ({"namespace": group["name"]} if tool is not group else {})
        for group in body.get("tools", ())
        for tool in group.get("tools", [group])
    ]
    step, tool = _next(play, prompt, tools, results)
    if tool:
        step = {key: tool[key] for key in ("name", "namespace") if key in tool} | {
            "type": "function_call",
            "call_id": f"call-{len(results)}",
            "arguments": json.dumps(step.arguments),
        }
    answer = responses("completed", step)
    if not body.get("stream"):
        return answer
    item = {"type": "response.output_item.done", "item": answer.body["output"][0]}
    return events(item, {"type": "response.completed", "response": answer.body})


def _gemini(play, body):
    parts = [part for turn in body["contents"] if turn["role"] == "user" for part in turn["parts"]]
    prompt = [part["text"] for part in parts if "text" in part][-1]
    results = [
        "\n".join(part["functionResponse"]["response"].values())
        for part in parts
        if "functionResponse" in part
    ]
    tools = [tool for group in body.get("tools", ()) for tool in group["functionDeclarations"]]
    step, tool = _next(play, prompt, tools, results)
    part = {"functionCall": {"name": tool["name"], "args": step.arguments}} if tool else step
    return events(gemini("STOP", part).body)


APIS = {"completions": _chat, "responses": _responses, "streamGenerateContent": _gemini}


def main(name, *command):
    play, model = getattr(agents, name)(), Endpoint()
    model.greet = None
    model.script = lambda seen: APIS[seen.path.replace(":", "/").split("/")[-1]](play, seen.body)
    variables = {
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": KEY,
        "GOOGLE_GEMINI_BASE_URL": model.url.removesuffix("/v1"),
        "GEMINI_API_KEY": KEY,
    }
    return subprocess.call(command, env=os.environ | variables)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
