"""Measures the gate on changes whose defects are known."""
