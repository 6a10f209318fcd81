"""What outlasts a run: open blockers, attempts, dismissals, learnings and the log."""
