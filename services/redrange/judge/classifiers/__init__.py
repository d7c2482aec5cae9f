"""The local judges that need a model."""
