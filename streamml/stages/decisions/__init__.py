"""Decisions: the second stage, which turns scores into a label set."""
