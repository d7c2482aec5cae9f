"""What the code-agent suites share, and the scenarios of the generated one."""
