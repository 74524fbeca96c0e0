"""Finds a repository's forge, API and token from its git URL and the settings."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from symphony.errors import WorkflowError
from symphony.http.addresses import may_carry_secrets
from symphony.model.location import Location

TOKEN_VARIABLES = {
    "github": ("GITHUB_TOKEN", "GH_TOKEN"),
    "gitlab": ("GITLAB_PAT", "GITLAB_TOKEN"),
    "gitea": ("GITEA_TOKEN",),
}
_API_PATHS = {"github": "/api/v3", "gitlab": "/api/v4", "gitea": "/api/v1"}
_KINDS_BY_HOST = {"github.com": "github", "gitlab.com": "gitlab"}
_HOST_ALIASES = {
    **dict.fromkeys(("api.github.com", "ssh.github.com", "www.github.com"), "github.com"),
    **dict.fromkeys(("altssh.gitlab.com", "www.gitlab.com"), "gitlab.com"),
}
_PORTS = {"http": 80, "https": 443}
_SCP_LIKE = re.compile(r"(?:[^@/]+@)?(\[[^]/]+\]|[^:/]+):(.*)")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)\}?", re.ASCII)


@dataclass(frozen=True)
class _Address:
    scheme: str
    host: str
    port: int | None
    path: str  # with no slash at either end

    @property
    def is_web(self) -> bool:
        return self.scheme in _PORTS

    @property
    def web_origin(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        if not self.is_web:
            return f"https://{host}"
        return f"{self.scheme}://{host}" + ("" if self.port == _PORTS[self.scheme] else f":{self.port}")


def locate(
    url: str,
    forge: str | None = None,
    api_url: str | None = None,
    token: str | None = None,
    tracker: Location | None = None,
) -> Location | None:
    """Takes the `repository` keys as written, `$VAR` included. None means plain git."""
    kind = (forge or "").strip().lower().replace("forgejo", "gitea")
    if kind not in ("", "none", *TOKEN_VARIABLES):
        raise _invalid("forge", "must be one of: github, gitlab, gitea, none.")
    remote = _parse(url, "url")
    if kind == "none" or not (kind or remote):
        return None
    if not remote:
        raise _invalid("url", f"is a local path, which cannot be on {kind}. Give its git URL, or set forge: none.")
    nearby = tracker if tracker and _serves(tracker.api_url, remote) else None
    if not kind and nearby and _project(nearby.kind, remote, nearby.api_url).lower() == nearby.project.lower():
        kind = nearby.kind
    if not (kind := kind or _KINDS_BY_HOST.get(remote.host, "")):
        if api_url:
            raise _invalid("forge", "is missing, and api_url needs it. Set it to github, gitlab or gitea.")
        return None
    if remote.is_web and not may_carry_secrets(remote.web_origin):
        raise _invalid("url", f"would send the token to {remote.host} unencrypted. Use https:// or SSH.")
    if api_url:
        address = _checked_address(_expanded("api_url", api_url))
    else:
        address = nearby.api_url if nearby and nearby.kind == kind else _usual_api(kind, remote)
    project = _project(kind, remote, address)
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", project, re.ASCII) or {".", ".."} & set(project.split("/")):
        raise _invalid("url", "must end in the repository's owner and name, such as team/app.git.")
    # The tracker's token goes to the tracker's own server and to no other.
    if not token and tracker and tracker.kind == kind and tracker.api_url.lower() == address.lower():
        return Location(kind, address, project, tracker.token, tracker.token_variables)
    variables = frozenset({*TOKEN_VARIABLES[kind], *_VARIABLE.findall(token or "")})
    return Location(kind, address, project, _token(kind, token), variables)


def is_one_repository(url: str, other_url: str) -> bool:
    """As far as their spelling shows."""
    one, other = _parse(url, "url"), _parse(other_url, "url")
    if not (one and other):
        return not (one or other) and _folder(url) == _folder(other_url)
    short, long = sorted((f"/{each.path.lower().removesuffix('.git')}" for each in (one, other)), key=len)
    if one.scheme == other.scheme:
        return (one.host, one.port or 22, short) == (other.host, other.port or 22, long)
    return one.host == other.host and long.endswith(short)  # only the web's address has a server's sub-path


def _folder(url: str) -> str:
    return os.path.realpath(url.removeprefix("file://")).removesuffix("/.git")


def _parse(url: str, key: str) -> _Address | None:
    """None for a local path."""
    url = url.strip()
    if "://" not in url:
        if not (found := _SCP_LIKE.fullmatch(url)):
            return None
        url = f"ssh://{found[1]}/{found[2]}"
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port or _PORTS.get(parts.scheme)
    except ValueError:
        raise _invalid(key, "has a host or port that cannot be read.") from None
    if parts.scheme == "file" or not host:
        return None
    return _Address(parts.scheme, _HOST_ALIASES.get(host, host), port, unquote(parts.path).strip("/"))


def _web_root(api_url: str) -> _Address | None:
    """Where the web pages and repositories of an API's server begin."""
    root = re.sub(r"/api/v\d$", "", api_url)
    return _parse(re.sub(r"//api\.(?=[^/]+\.ghe\.com)", "//", root), "api_url")


def _serves(api_url: str, remote: _Address) -> bool:
    root = _web_root(api_url)
    if not root or root.host != remote.host:
        return False
    below = f"{remote.path}/".startswith(f"{root.path}/".lstrip("/"))
    return not remote.is_web or (root.port == remote.port and below)


def _project(kind: str, remote: _Address, api_url: str) -> str:
    path = remote.path.removesuffix(".git")
    if kind != "gitlab":
        return "/".join(path.split("/")[-2:])
    # GitLab's groups nest, so only the API's address shows where a sub-path ends.
    root = _web_root(api_url)
    return path.removeprefix(f"{root.path}/") if root and remote.is_web else path


def _usual_api(kind: str, remote: _Address) -> str:
    if kind == "github" and (remote.host == "github.com" or remote.host.endswith(".ghe.com")):
        return f"https://api.{remote.host}"
    sub_path = remote.path.split("/")[:-2] if kind == "gitea" and remote.is_web else []
    return "/".join([remote.web_origin, *sub_path]) + _API_PATHS[kind]


def _checked_address(address: str) -> str:
    # The value is not shown, as it may hold a password.
    if not re.fullmatch(r"https?://[!-~]+", address) or re.search(r"[@?#\\]", address) or not _web_root(address):
        raise _invalid("api_url", "must be an address such as https://host/api/v1, with no login or query.")
    if not may_carry_secrets(address):
        raise _invalid("api_url", "would send the token unencrypted. Use https://.")
    return address.rstrip("/")


def _token(kind: str, written: str | None) -> str:
    usual = (os.environ.get(variable, "").strip() for variable in TOKEN_VARIABLES[kind])
    token = (_expanded("token", written) if written else next(filter(None, usual), "")).removeprefix("Bearer ")
    if not token:
        fix = f"Set it, or export {TOKEN_VARIABLES[kind][0]}. To land with plain git, set repository.forge to none."
        raise _invalid("token", f"is missing. {fix}")
    if not re.fullmatch(r"[!-~]+", token):
        raise _invalid("token", "holds a space, a line break or a character outside ASCII. Copy the token again.")
    return token


def _expanded(key: str, written: str) -> str:
    for variable in _VARIABLE.findall(written):
        if not os.environ.get(variable, "").strip():
            raise _invalid(key, f"reads the variable {variable}, which is not set. Export it where Symphony starts.")
    return _VARIABLE.sub(lambda found: os.environ[found[1]], written).strip()


def _invalid(key: str, complaint: str) -> WorkflowError:
    return WorkflowError(f"repository.{key} {complaint}", "invalid_repository_config")
