"""Reading tasks from GitLab, and the writes that bring it in line with them."""
