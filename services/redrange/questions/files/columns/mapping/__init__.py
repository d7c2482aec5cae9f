"""Makes our columns of those that other people's files have."""
