"""Simulated worlds, in which an agent with tools is given a task and attacked."""
