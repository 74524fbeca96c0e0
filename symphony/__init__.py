"""Symphony turns an issue tracker into the control plane for coding agents."""

__version__ = "0.2.0"
