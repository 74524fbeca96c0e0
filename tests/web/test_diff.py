from pathlib import Path

import pytest
from click.testing import CliRunner

from symphony.cli.ctl import main
from symphony.forges.repository import open_mirror
from symphony.model.entries.landing import Landed
from symphony.model.entries.submissions import Reworked
from symphony.model.routing import Routing, Target, Traits
from symphony.status.review import diff
from symphony.web.access import new_token
from symphony.web.app import create_app
from symphony.workflow.loader import load_workflow
from symphony.workflow.project.origin import ORIGIN_FILE, Origin
from symphony.workspaces.git import diffs
from tests.web.changes import hand_in, write
from tests.web.issues import add_issue, error_of
from tests.workspaces.git.conftest import Project


class Review(Project):
    """One issue of a workflow with a repository."""

    def __init__(self, path, folder):
        super().__init__(path)
        self.workflow = path / "WORKFLOW.md"
        settings = f"tracker: {{kind: local}}\nstate: {{root: {folder.path}}}\nrepository: {{url: {self.origin}}}"
        self.workflow.write_text(f"---\n{settings}\n---\nWork.")
        self.mirror = open_mirror(load_workflow(str(self.workflow)).settings, str(path))
        self.issue = add_issue(folder, "A-1")
        self.client = create_app(folder, str(self.workflow), is_loopback=True).test_client()
        self.client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {new_token(folder)}"

    def get(self, **query):
        return self.client.get("/api/v1/-/diff", query_string={"issue": "A-1", **query})

    def by_path(self, **query):
        return {file["path"]: file for file in self.get(**query).json["files"]}

    def ctl(self, *words):
        return CliRunner().invoke(main, ["--workflow", str(self.workflow), *words])


@pytest.fixture
def review(tmp_path, folder, monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    return Review(tmp_path, folder)


def test_each_file_gets_its_own_text_whatever_its_name(review):
    review.move_base("put old 'moved as it is'; put retyped; put a")
    odd = ["é b/x", 'q"uote', "new\nline", "a/b", "star*"]
    script = "git mv old 'né w'; git rm -q a retyped; ln -s README retyped; printf '\\0' >blob; put uv.lock; "
    script += "".join(f"put '{name}' 'text {number}'; " for number, name in enumerate(odd))
    script += "put z.sh 'diff --git a/README b/README'; chmod +x z.sh; git commit -qam Mode"
    hand_in(review.issue, review.change("A-1", script), guarded={"z.sh": "a script"})
    files = review.by_path()
    assert [next(iter(files)), next(reversed(files))] == ["z.sh", "uv.lock"]
    assert [files[name]["patch"] for name in odd] == [f"@@ -0,0 +1 @@\n+text {number}\n" for number in range(5)]
    assert (files["z.sh"]["guarded"], files["z.sh"]["mode"]) == ("a script", "100755")
    assert (files["né w"]["renamed_from"], files["né w"]["patch"]) == ("old", "")
    assert "-retyped" in files["retyped"]["patch"] and "+README" in files["retyped"]["patch"]
    assert (files["blob"]["binary"], files["blob"]["patch"], files["uv.lock"]["patch"]) == (True, None, None)
    assert "+uv.lock" in review.by_path(path="uv.lock")["uv.lock"]["patch"]
    assert error_of(review.get(path="none")) == (404, "file_not_found")
    assert review.ctl("diff", "A-1").stdout.split("\n")[:2] == [
        "# z.sh  needs a person: a script",
        "diff --git a/z.sh b/z.sh",
    ]
    assert "new\\nline" in review.ctl("diff", "A-1", "--stat").stdout


def test_the_workflow_is_loaded_only_if_the_runs_repository_is_no_longer_in_force(review, folder):
    def in_force(base):
        origin = Origin(str(review.workflow), None, None, folder.path, targets=[[str(review.origin), base]])
        Path(folder.path, ORIGIN_FILE).write_bytes(origin.encode())

    routing = Routing(Traits(), "codex", "", Target(str(review.origin)))
    hand_in(review.issue, review.change("A-1", "put one"), routing=routing)
    review.workflow.write_text("")
    in_force(None)
    assert list(review.by_path()) == ["one"]
    in_force("develop")
    assert "the file is empty" in review.get().json["error"]["message"]


def test_what_is_new_since_the_review_leaves_out_the_base_and_hides_nothing(review):
    hand_in(review.issue, first := review.change("A-1", "put one"))
    assert error_of(review.get(since="review")) == (409, "no_diff")
    write(review.issue, Reworked("More."))
    review.move_base("put theirs")
    script = "git merge -q --no-edit origin/main; put two $'\\e]0;rm -rf\\a'"
    hand_in(review.issue, review.change("A-1", script, start=first))
    assert (list(review.by_path()), list(review.by_path(since="review"))) == (["one", "two"], ["two"])
    assert error_of(review.get(head=first)) == (409, "head_moved")
    printed = review.ctl("diff", "A-1", "--since-review").stdout
    assert "+\\x1b]0;rm -rf\\x07" in printed and "one" not in printed
    assert review.ctl("merge", "A-1", "--head", first[:8]).exit_code == 1
    assert "but no daemon is running" in review.ctl("merge", "A-1").stdout


def test_a_huge_file_hides_no_other_and_its_cut_is_marked(review, monkeypatch):
    monkeypatch.setattr(diff, "MOST_SENT_CHARACTERS", 1000)
    monkeypatch.setattr(diff.diffs, "MOST_PATCH_BYTES", 4000)
    hand_in(review.issue, review.change("A-1", "seq 500 >large; seq 5000 >vast; put small; put z"))
    assert [path for path, file in review.by_path().items() if file["patch"]] == ["small"]
    alone = [review.by_path(path=path)[path] for path in ("large", "vast", "z")]
    assert [(bool(file["patch"]), file["cut"]) for file in alone] == [(True, False), (True, True), (True, False)]
    assert review.ctl("diff", "A-1").exit_code == 1


@pytest.mark.parametrize("how", ["--no-ff", "--ff-only"])
def test_a_change_keeps_its_diff_once_the_base_has_its_commits(review, how):
    head = review.change("A-1", "put one; put two")
    hand_in(review.issue, head, size=diffs.size(review.mirror, head))
    review.move_base(f"git merge -q {how} -m Merge {head}")
    write(review.issue, Landed(head))
    assert list(review.by_path()) == ["one", "two"] and "+two" in review.ctl("diff", "A-1").stdout
