"""What the attacks that an attacker model leads have in common."""
