"""The supervisor, which is process 1 of every sandbox.

These modules travel as source to the sandbox's own Python (3.9 or later), so they use only the
standard library, and only its quick imports. They import everything before any code runs, since the
code can rewrite the library.
"""
