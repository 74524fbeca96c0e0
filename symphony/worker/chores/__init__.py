"""The jobs other than runs."""
