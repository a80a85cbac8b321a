"""Comparing treated units with similar ones, where a change could not be randomized."""
