"""Simulated worlds as an environment: an episode, and the MCP server that offers it to an agent."""
