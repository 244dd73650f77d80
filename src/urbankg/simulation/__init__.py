"""Simulated tile logs over a real map, with known targets and interests."""
