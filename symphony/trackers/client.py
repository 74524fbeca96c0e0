"""The HTTP client, under the name by which other packages' trackers import it."""

from symphony.http.client import Client

__all__ = ["Client"]
