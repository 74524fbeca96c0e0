import ast
import re

from tests.support.paths import ROOT

ROWS = [
    {"__version__", "errors", "issue", "loop", "text", "times"},
    {"model"},
    {"http", "journal"},
    {"workflow"},
    {"hosts"},
    {"workspaces"},
    {"trackers", "forges"},
    {"agents"},
    {"scheduler", "landing"},
    {"status"},
    {"worker"},
    {"control", "daemon"},
    {"tasks"},
    {"web"},
    {"demo"},
    {"cli"},
]
ROW = {name: number for number, row in enumerate(ROWS) for name in row}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_a_package_imports_only_from_those_below_it():
    upward = []
    for file in (ROOT / "symphony").glob("*/**/*.py"):
        package = file.relative_to(ROOT).parts[1]
        used = {name.split(".")[1] for name in imports(file) if name.startswith("symphony.")}
        upward += [(file.name, other) for other in used - {package} if ROW[other] >= ROW[package]]
    assert upward == []


def test_the_scheduler_has_no_way_to_do_io_or_read_a_clock():
    for file in (ROOT / "symphony" / "scheduler").rglob("*.py"):
        used = {name.split(".")[0] for name in imports(file)}
        assert used <= {
            "__future__",
            "bisect",
            "collections",
            "dataclasses",
            "heapq",
            "math",
            "msgspec",
            "symphony",
            "time",
            "typing",
        }, file
        assert not any(call in file.read_text() for call in ("time.time(", "time.monotonic(", "gmtime()", "open(")), (
            file
        )


def test_no_package_below_the_task_workflow_names_it():
    # Users and journals know these names, so they stay.
    fixed = re.compile(r'EXTENSION: Final = "task"|max_task_ms|"task_workflow"|"tasks":|tasks: list|"blockers", "task"')
    others = re.compile(
        r'unfinished_tasks|BACKGROUND_TASKS|--ntasks|actions/tasks|"task": \("taskfile|\bTASK\b'
    )  # not the workflow's
    naming = [
        f"{file.relative_to(ROOT)}: {line.strip()}"
        for file in (ROOT / "symphony").glob("*/**/*.py")
        if ROW[file.relative_to(ROOT).parts[1]] < ROW["tasks"] and file.parent.name not in ("asana", "jira")
        for line in file.read_text().splitlines()
        if "task" in others.sub("", fixed.sub("", line)).lower()
    ]
    assert naming == []


def test_no_folder_has_more_than_about_a_dozen_files():
    folders = (file.parent for file in (ROOT / "symphony").rglob("__init__.py"))
    sizes = {str(folder.relative_to(ROOT)): len(list(folder.glob("[!_]*.py"))) for folder in folders}
    assert {name: size for name, size in sizes.items() if size > 14} == {}
