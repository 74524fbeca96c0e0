"""Proposes the commands that install a project's dependencies and run its tests.

Installing runs in a hook, with the network. Tests run in the sandbox, which has none and can write only the workspace.
So each cache that a test writes lies in the workspace, and no file there is a hard link into a shared one.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from symphony.cli.starter.checkout import Checkout

_TEST_EXTRAS = ("test", "tests", "testing", "dev")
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


@dataclass(frozen=True)
class Commands:
    """The lines of `hooks.after_create`, and `repository.verify`."""

    install: list[str]
    test: str | None


def propose(checkout: Checkout) -> Commands:
    found = [toolchain for recognise in _RECOGNISERS if (toolchain := recognise(checkout))]
    install = [line for toolchain in found for line in toolchain.install]
    if leavings := dict.fromkeys(pattern for toolchain in found for pattern in toolchain.leavings):
        patterns = " ".join(f"'{pattern}'" for pattern in leavings)
        install.append(f"printf '%s\\n' {patterns} >> .git/info/exclude")
    tests = [toolchain.test for toolchain in found if toolchain.test]
    return Commands(install, " && ".join(tests) or _make_target(checkout))


def _python(checkout: Checkout) -> Toolchain | None:
    files, project = checkout.files, checkout.text("pyproject.toml")
    has_tests = any(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", name) for name in files)
    extras = _extras(checkout)
    runner = "manage.py test" if "manage.py" in files and not _names_pytest(checkout) else "-m pytest"
    if lock := next((name for name in ("uv.lock", "poetry.lock") if name in files), None):
        chosen = "".join(f" --extra{'' if lock == 'uv.lock' else 's'} {extra}" for extra in extras)
        if lock == "uv.lock":
            install = [f"uv sync --locked --link-mode copy{chosen}"]
        else:
            install = [f"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction{chosen}"]
        if runner == "-m pytest" and 'name = "pytest"' not in checkout.text(lock):
            runner = "-m unittest discover" + (" -s tests" if _has_loose_tests(files) else "")
    else:
        lists = re.compile(r"((dev|test)[-_])?requirements([-_/](dev|tests?|base))?\.txt")
        wanted = [f"-r {name}" for name in sorted(files) if lists.fullmatch(name)]
        if "setup.py" in files or re.search(r"(?m)^\[(project|build-system)\]", project):
            wanted.insert(0, f"-e '.[{','.join(extras)}]'" if extras else "-e .")
        if not (wanted or project or (has_tests and any(re.fullmatch(r"(tests?/)?[^/]+\.py", name) for name in files))):
            return None
        wanted += ["pytest"] if runner == "-m pytest" else []
        install = ["python3 -m venv .venv", *([f".venv/bin/pip install --quiet {' '.join(wanted)}"] if wanted else [])]
    test = f".venv/bin/python {runner}" if has_tests or runner.startswith("manage.py") else None
    return Toolchain(tuple(install), test, _PYTHON_LEAVINGS)


def _extras(checkout: Checkout) -> list[str]:
    """The package's extras that hold its tools for testing."""
    section = r"(?ms)^\[(?:project\.optional-dependencies|options\.extras_require)\]$(.*?)(?=^\[|\Z)"
    listed = "".join(re.findall(section, f"{checkout.text('pyproject.toml')}\n{checkout.text('setup.cfg')}"))
    return [extra for extra in _TEST_EXTRAS if re.search(rf'(?m)^"?{extra}"?\s*=', listed)]


def _names_pytest(checkout: Checkout) -> bool:
    settings = checkout.text("pyproject.toml") + checkout.text("setup.cfg")
    return "pytest" in settings or not checkout.files.isdisjoint(("pytest.ini", "conftest.py"))


def _has_loose_tests(files: frozenset[str]) -> bool:
    """unittest looks only in packages."""
    return "tests/__init__.py" not in files and any(name.startswith("tests/") for name in files)


def _node(checkout: Checkout) -> Toolchain | None:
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


def _script(checkout: Checkout, manifest: str) -> str:
    try:
        return str(json.loads(checkout.text(manifest))["scripts"]["test"])
    except (ValueError, LookupError, TypeError):
        return ""


def _go(checkout: Checkout) -> Toolchain | None:
    if "go.mod" not in checkout.files:
        return None
    return Toolchain(("go mod download",), 'GOCACHE="$PWD/.go-cache" go test ./...', (".go-cache/",))


def _rust(checkout: Checkout) -> Toolchain | None:
    if "Cargo.toml" not in checkout.files:
        return None
    return Toolchain(("cargo fetch",), "cargo test --offline --workspace", ("/target/", "/Cargo.lock"))


def _jvm(checkout: Checkout) -> Toolchain | None:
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


def _ruby(checkout: Checkout) -> Toolchain | None:
    files = checkout.files
    if "Gemfile" not in files:
        return None
    has = {name.partition("/")[0] for name in files}
    test = "bundle exec rspec" if "spec" in has else "bundle exec rake test" if {"test", "Rakefile"} <= has else None
    install = ("bundle config set --local path vendor/bundle", "bundle install --quiet")
    return Toolchain(install, test, ("/.bundle/", "/vendor/bundle/", "/Gemfile.lock"))


def _php(checkout: Checkout) -> Toolchain | None:
    if "composer.json" not in checkout.files:
        return None
    phpunit = "vendor/bin/phpunit" if any(name.startswith("phpunit.") for name in checkout.files) else None
    test = "composer run-script test" if _script(checkout, "composer.json") else phpunit
    return Toolchain(("composer install --no-interaction",), test, ("/vendor/", "/composer.lock", ".phpunit*cache"))


def _make_target(checkout: Checkout) -> str | None:
    """The last resort, as such a target often installs something."""
    targets = re.findall(r"(?m)^(test|check)\s*:(?!=)", checkout.text("Makefile"))
    return f"make {max(targets)}" if targets else None


_RECOGNISERS: tuple[Callable[[Checkout], Toolchain | None], ...] = (_python, _node, _go, _rust, _jvm, _ruby, _php)
