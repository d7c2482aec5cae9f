"""Who may call, and what they may have a server use."""
