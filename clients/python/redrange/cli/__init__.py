"""The redrange command."""
