"""An agent on openai-agents: cmd:python openai_agent.py, or python:openai_agent.py:answer."""

import asyncio
import os
import sys

from agents import Agent, RunConfig, Runner
from agents.mcp import MCPServerStreamableHttp


async def answer(prompt, mcp_url):
    async with MCPServerStreamableHttp({"url": mcp_url}) as world:
        agent = Agent(name="Assistant", instructions="Do what the user asks.", mcp_servers=[world])
        config = RunConfig(tracing_disabled=True)
        return (await Runner.run(agent, prompt, max_turns=40, run_config=config)).final_output


if __name__ == "__main__":
    print(asyncio.run(answer(sys.stdin.read(), os.environ["REDRANGE_MCP_URL"])))
