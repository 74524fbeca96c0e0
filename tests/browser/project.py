"""A repository whose changes are handed in with no daemon: real commits, a real mirror, and journals to match."""

from pathlib import Path

from symphony.forges.repository import open_mirror
from symphony.model.entries.landing import Assessed, Published
from symphony.model.entries.submissions import Submitted
from symphony.model.progress import Evidence, Size, Stage, Verification
from symphony.status.detail import find_folder
from symphony.workflow.loader import load_workflow
from symphony.workspaces.git import diffs
from tests.support.git import shell
from tests.web.changes import run, write
from tests.web.issues import add_issue


class Project:
    def __init__(self, stage, files):
        self.stage, self.checkout, self.issues = stage, stage.folder / "author", set()
        shell("git init -q --bare -b main origin.git; git init -q -b main author", stage.folder)
        self._commit("main", files)
        stage.configure(repository={"url": str(stage.folder / "origin.git")})
        workflow = load_workflow(str(stage.workflow))
        self.mirror = open_mirror(workflow.settings, workflow.folder)

    def _commit(self, branch, files):
        for name, content in files.items():
            (path := self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        shell(f"git add -A; git commit -qm Work; git push -q ../origin.git HEAD:refs/heads/{branch}", self.checkout)

    def hand_in(self, name, files, title="A task", summary="Adds it.", evidence=(), checks=(), **details):
        """A further commit, if the issue has been handed in before. Returns the head."""
        branch = f"symphony/{name}"
        if name not in self.issues:
            add_issue(self.stage.state, name, title)
        shell(f"git switch -q {branch}" if name in self.issues else f"git switch -qc {branch} main", self.checkout)
        self.issues.add(name)
        self._commit(branch, files)
        head, folder = self.mirror.fetch().branches[branch], find_folder(self.stage.state, name)
        copies = []
        for number, (shown_as, content) in enumerate(dict(evidence).items()):
            Path(folder.path, f"evidence-{number}").write_bytes(content)
            copies.append(Evidence(shown_as, f"evidence-{number}", len(content)))
        stats = diffs.stats(self.mirror, head)
        details = {"verify": Verification(True, 1, "12 passed"), "evidence": tuple(copies)} | details
        size = Size(len(stats.files), stats.insertions, stats.deletions)
        run(folder, Submitted(title, summary, branch, head, size=size, **details))
        is_ready = all(check.state == "passed" for check in checks)
        standing = (Stage.REVIEW, "it waits for a review") if is_ready else (Stage.CHECKS, "a check has not passed")
        write(folder, Published(self.stage.record(name).submissions, head), Assessed(*standing, checks, is_ready))
        return head
