"""Asana as a tracker."""
