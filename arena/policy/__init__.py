"""Artifacts, the policies that they describe, and the baselines."""
