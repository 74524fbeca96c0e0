"""What the adapters of hosted trackers share."""

from symphony.trackers.hosted.adapter import Hosted

__all__ = ["Hosted"]
