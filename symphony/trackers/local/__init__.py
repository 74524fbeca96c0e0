"""The local board: a folder with one Markdown file for each issue."""
