"""Carries out what `symphony.landing` decides. It is loaded only once a workflow has a repository or a change."""
