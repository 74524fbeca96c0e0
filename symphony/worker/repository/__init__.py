"""A worker's part under `repository`: the workspace on the mirror, handing in, and the queue's `verify`.

Only a workflow that has one imports it.
"""
