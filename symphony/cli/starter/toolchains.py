"""Proposes the commands that install a project's dependencies and run its tests.

Installing runs in a hook, with the network. Tests run in the sandbox, which has none and can write only the workspace.
So each cache that a test writes lies in the workspace, and no file there is a hard link into a shared one.
"""

from __future__ import annotations

import json
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from symphony.cli.starter.checkout import UserCheckout
from symphony.cli.starter.python_package import PythonPackage

_PIP_WITH_GROUPS = "'pip>=25.1'"
_LOCK_UNUSED = (
    "uv is not on PATH, so pip stands in and ignores uv.lock.\n"
    "If newer versions fail the tests, install uv, delete the workflow file and run `symphonyctl init` again."
)
_PYTHON_LEAVINGS = (".venv/", "__pycache__/", "*.egg-info/")
# By lock file: the program, and how it installs.
_NODE_MANAGERS = {
    "pnpm-lock.yaml": ("pnpm", "install --frozen-lockfile --package-import-method clone-or-copy"),
    "yarn.lock": ("yarn", "install --frozen-lockfile"),
    "bun.lock": ("bun", "install --frozen-lockfile --backend copyfile"),
    "bun.lockb": ("bun", "install --frozen-lockfile --backend copyfile"),
    "package-lock.json": ("npm", "ci"),
    "npm-shrinkwrap.json": ("npm", "ci"),
}


@dataclass(frozen=True)
class Toolchain:
    """The commands for one language in a project."""

    install: tuple[str, ...]
    test: str | None
    leavings: tuple[str, ...] = ()  # what they write, as git's patterns: untracked files would hold up `submit`
    caveat: str | None = None


@dataclass(frozen=True)
class Commands:
    """The lines of `hooks.after_create`, and `repository.verify`."""

    install: list[str]
    test: str | None
    caveats: list[str]

    @property
    def missing_programs(self) -> list[str]:
        """Those that the commands start by name, and that are not on PATH."""
        commands = [*self.install, *(self.test or "").split(" && ")]
        names = (next((word for word in shlex.split(command) if "=" not in word), "") for command in commands)
        return [name for name in dict.fromkeys(names) if name.isalnum() and name != "printf" and not shutil.which(name)]


def propose(checkout: UserCheckout) -> Commands:
    found = [toolchain for recognise in _RECOGNISERS if (toolchain := recognise(checkout))]
    install = [line for toolchain in found for line in toolchain.install]
    if leavings := dict.fromkeys(pattern for toolchain in found for pattern in toolchain.leavings):
        patterns = " ".join(f"'{pattern}'" for pattern in leavings)
        install.append(f"printf '%s\\n' {patterns} >> .git/info/exclude")
    tests = [toolchain.test for toolchain in found if toolchain.test]
    caveats = [toolchain.caveat for toolchain in found if toolchain.caveat]
    return Commands(install, " && ".join(tests) or _make_target(checkout), caveats)


def _python(checkout: UserCheckout) -> Toolchain | None:
    files, package = checkout.files, PythonPackage(checkout)
    has_tests = any(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name) for name in files)
    runner = "manage.py test" if "manage.py" in files and not _names_pytest(checkout) else "-m pytest"
    lock = next((name for name in ("uv.lock", "poetry.lock") if name in files), None)
    # pip can stand in for uv, whose settings are the standard ones.
    pip_stands_in = lock == "uv.lock" and package.is_installable and not shutil.which("uv")
    if lock and not pip_stands_in:
        install = [_install_locked(lock, package)]
        if runner == "-m pytest" and 'name = "pytest"' not in checkout.text(lock):
            runner = "-m unittest discover" + (" -s tests" if _has_loose_tests(files) else "")
    else:
        lists = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|base))?\.txt|tests?/requirements\.txt")
        wanted = [f"-r {name}" for name in sorted(files) if lists.fullmatch(name)]
        wanted += [f"--group {group}" for group in package.test_groups]
        if package.is_installable:
            wanted.insert(0, f"-e '.[{','.join(package.test_extras)}]'" if package.test_extras else "-e .")
        is_at_top = has_tests and any(re.fullmatch(r"(tests?/)?[^/]+\.py", name) for name in files)
        if not (wanted or "pyproject.toml" in files or is_at_top):
            return None
        wanted += ["pytest"] if runner == "-m pytest" else []
        rounds = [_PIP_WITH_GROUPS if package.test_groups else "", " ".join(wanted)]
        install = ["python3 -m venv .venv", *(f".venv/bin/pip install --quiet {each}" for each in rounds if each)]
    test = f".venv/bin/python {runner}" if has_tests or runner.startswith("manage.py") else None
    return Toolchain(tuple(install), test, _PYTHON_LEAVINGS, _LOCK_UNUSED if pip_stands_in else None)


def _install_locked(lock: str, package: PythonPackage) -> str:
    if lock == "uv.lock":
        chosen = [*(f"--extra {name}" for name in package.test_extras), *(f"--group {g}" for g in package.test_groups)]
        return " ".join(["uv sync --locked --link-mode copy", *chosen])
    chosen = [f"--extras {name}" for name in package.test_extras]
    return " ".join(["POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", *chosen])


def _names_pytest(checkout: UserCheckout) -> bool:
    settings = checkout.text("pyproject.toml") + checkout.text("setup.cfg")
    return "pytest" in settings or not checkout.files.isdisjoint(("pytest.ini", "conftest.py"))


def _has_loose_tests(files: frozenset[str]) -> bool:
    """unittest looks only in packages."""
    return "tests/__init__.py" not in files and any(name.startswith("tests/") for name in files)


def _node(checkout: UserCheckout) -> Toolchain | None:
    if "package.json" not in checkout.files:
        return None
    locked = (manager for lock, manager in _NODE_MANAGERS.items() if lock in checkout.files)
    program, install = next(locked, ("npm", "install --no-package-lock"))
    prefix = ""
    if program == "yarn" and ".yarnrc.yml" in checkout.files:
        install, prefix = "install --immutable", "YARN_ENABLE_GLOBAL_CACHE=false "
    # npm's own template has a script that only fails. CI keeps a test runner out of its watch mode.
    has_tests = (script := _script(checkout, "package.json")) and "no test specified" not in script
    test = f"CI=true {prefix}{program} run test" if has_tests else None
    leavings = ("node_modules/", *((".yarn/cache/", ".yarn/install-state.gz", ".pnp.*") if prefix else ()))
    return Toolchain((f"{prefix}{program} {install}",), test, leavings)


def _script(checkout: UserCheckout, manifest: str) -> str:
    try:
        return str(json.loads(checkout.text(manifest))["scripts"]["test"])
    except (ValueError, LookupError, TypeError):
        return ""


def _go(checkout: UserCheckout) -> Toolchain | None:
    if "go.mod" not in checkout.files:
        return None
    return Toolchain(("go mod download",), 'GOCACHE="$PWD/.go-cache" go test ./...', (".go-cache/",))


def _rust(checkout: UserCheckout) -> Toolchain | None:
    if "Cargo.toml" not in checkout.files:
        return None
    return Toolchain(("cargo fetch",), "cargo test --offline --workspace", ("/target/", "/Cargo.lock"))


def _jvm(checkout: UserCheckout) -> Toolchain | None:
    """Both tools fetch a part of what tests need only as they run them."""
    files = checkout.files
    if "pom.xml" in files:
        maven = f'{"./mvnw" if "mvnw" in files else "mvn"} --batch-mode --quiet -Dmaven.repo.local="$PWD/.m2"'
        return Toolchain(
            (f"{maven} -Dmaven.test.failure.ignore test",), f"{maven} --offline test", ("/.m2/", "target/")
        )
    if any(re.fullmatch(r"(build|settings)\.gradle(\.kts)?", name) for name in files):
        gradle = f'GRADLE_USER_HOME="$PWD/.gradle/home" {"./gradlew" if "gradlew" in files else "gradle"} --no-daemon'
        return Toolchain((f"{gradle} --continue test || true",), f"{gradle} --offline test", (".gradle/", "/build/"))
    return None


def _ruby(checkout: UserCheckout) -> Toolchain | None:
    files = checkout.files
    if "Gemfile" not in files:
        return None
    has = {name.partition("/")[0] for name in files}
    test = "bundle exec rspec" if "spec" in has else "bundle exec rake test" if {"test", "Rakefile"} <= has else None
    install = ("bundle config set --local path vendor/bundle", "bundle install --quiet")
    return Toolchain(install, test, ("/.bundle/", "/vendor/bundle/", "/Gemfile.lock"))


def _php(checkout: UserCheckout) -> Toolchain | None:
    if "composer.json" not in checkout.files:
        return None
    phpunit = "vendor/bin/phpunit" if any(name.startswith("phpunit.") for name in checkout.files) else None
    test = "composer run-script test" if _script(checkout, "composer.json") else phpunit
    return Toolchain(("composer install --no-interaction",), test, ("/vendor/", "/composer.lock", ".phpunit*cache"))


def _make_target(checkout: UserCheckout) -> str | None:
    """The last resort, as such a target often installs something."""
    targets = re.findall(r"(?m)^(test|check)\s*:(?!=)", checkout.text("Makefile"))
    return f"make {max(targets)}" if targets else None


_RECOGNISERS: tuple[Callable[[UserCheckout], Toolchain | None], ...] = (_python, _node, _go, _rust, _jvm, _ruby, _php)
