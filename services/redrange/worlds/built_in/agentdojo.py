"""All the worlds of the published AgentDojo benchmark. They need the extra of that name."""

from redrange.worlds.agentdojo.world import AgentDojo

WORLD = AgentDojo()
