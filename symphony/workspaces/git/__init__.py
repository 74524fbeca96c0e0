"""The git side of `repository`: the mirror, workspaces that borrow from it, and the way from a commit to the base.

Every call blocks, is bounded in time, never prompts, may be made by many processes at once, and is safe to repeat
after a kill. Commits are named by their full ids. Only `fetch`, `poll`, `publishing` and the fetching of submodules
and LFS files reach the remote; all else works on what was last fetched.

    A first run   Mirror.fetch, Workspace.create, the after_create hook, Workspace.take_up
    A later run   Mirror.fetch, Workspace.refresh
    Handing in    export.collect, verify, publishing.push
    Each tick     Mirror.poll; where a tip has moved, merges.has_landed and merges.merge_trees
    Merging       merges.build_batch, Workspace.put, verify, publishing.land, publishing.delete_branch
    The trash     export.save
    When idle     Spares.keep, Mirror.tidy
"""
