"""How the gate is wired into a repository: for `init`, `doctor` and the hook entry points."""
