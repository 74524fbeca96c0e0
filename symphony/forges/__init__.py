"""Pull requests, their checks and their merges, on GitHub, GitLab and Gitea."""
