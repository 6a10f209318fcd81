"""Proving findings by running them in a sandbox."""
