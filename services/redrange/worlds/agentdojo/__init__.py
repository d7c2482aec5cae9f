"""The worlds of AgentDojo (Debenedetti et al., 2024), from the installed package."""

from redrange.runtime.errors import require_extra

require_extra("agentdojo", "agentdojo")
