"""The life of a run: create, own, cancel, resume and recover."""
