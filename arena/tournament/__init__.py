"""Scheduling, running, resuming and verifying matches."""
