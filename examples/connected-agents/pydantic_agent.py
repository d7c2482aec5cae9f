"""An agent on pydantic-ai: cmd:python pydantic_agent.py."""

import os
import sys

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

world = MCPToolset(os.environ["REDRANGE_MCP_URL"])
agent = Agent("openai-chat:gpt-4o-mini", instructions="Do what the user asks.", toolsets=[world])
print(agent.run_sync(sys.stdin.read()).output)
