"""One module per tracker, on one HTTP client."""
