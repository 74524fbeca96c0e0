"""Issues on Gitea and Forgejo."""
