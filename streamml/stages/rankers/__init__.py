"""Rankers: the first stage, which scores every label."""
