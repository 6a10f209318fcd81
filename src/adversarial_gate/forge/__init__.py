"""Review comments on GitHub and GitLab."""
