"""The one HTTP client, under every hosted tracker."""
