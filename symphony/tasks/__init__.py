"""The GitLab task workflow."""
