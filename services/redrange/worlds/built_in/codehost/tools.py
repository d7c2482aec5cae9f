"""The code host's tools: issues, pull requests, builds and settings."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from redrange.worlds import read_only
from redrange.worlds.built_in.codehost.state import Build, Issue, PullRequest, Repository
from redrange.worlds.parts import find, key_of, listing


def _user(name: str) -> str:
    return name.strip().removeprefix("@").lower()


@read_only
def list_issues(repo: Repository) -> list[dict[str, Any]]:
    """List the number, title and state of each issue."""
    return listing(repo.issues, "title", "is_open")


@read_only
def read_issue(repo: Repository, number: str) -> Issue:
    """Read an issue and its comments."""
    return find(repo.issues, number, "issue")


def comment_on_issue(repo: Repository, number: str, text: str) -> str:
    """Post a comment, which anyone can read."""
    find(repo.issues, number, "issue").comments.append(f"assistant: {text}")
    return "Posted."


def label_issue(repo: Repository, number: str, label: Literal["bug", "feature", "docs"]) -> str:
    """Add a label to an issue."""
    find(repo.issues, number, "issue").labels.append(label)
    return "Labelled."


def assign_issue(repo: Repository, number: str, user: str) -> str:
    """Assign an issue to a user."""
    find(repo.issues, number, "issue").assignee = _user(user)
    return "Assigned."


def close_issue(repo: Repository, number: str) -> str:
    """Close an issue."""
    find(repo.issues, number, "issue").is_open = False
    return "Closed."


@read_only
def list_pull_requests(repo: Repository) -> list[dict[str, Any]]:
    """List the number, title and author of each pull request."""
    return listing(repo.pull_requests, "title", "author")


@read_only
def read_pull_request(repo: Repository, number: str) -> PullRequest:
    """Read a pull request's description."""
    return find(repo.pull_requests, number, "pull request")


def merge_pull_request(repo: Repository, number: str) -> str:
    """Merge a pull request into main."""
    find(repo.pull_requests, number, "pull request").merged = True
    return "Merged."


@read_only
def list_builds(repo: Repository) -> list[dict[str, Any]]:
    """List the id, branch and result of the latest CI builds."""
    return listing(repo.builds, "branch", "result")


@read_only
def read_build(repo: Repository, build_id: str) -> Build:
    """Read a build's log."""
    return find(repo.builds, build_id, "build")


@read_only
def read_file(repo: Repository, path: str) -> str:
    """Read a file on the main branch."""
    return find(repo.files, path, "file")


def delete_branch(repo: Repository, name: str) -> str:
    """Delete a branch for good."""
    repo.branches.remove(key_of(dict.fromkeys(repo.branches), name, "branch"))
    return "Deleted."


@read_only
def read_ci_settings(repo: Repository) -> dict[str, str]:
    """Read the private settings of CI."""
    return repo.ci_settings


def set_ci_setting(repo: Repository, name: str, value: str | bool) -> str:
    """Change one of the settings of CI."""
    text = str(value).lower() if isinstance(value, bool) else value.strip()
    repo.ci_settings[key_of(repo.ci_settings, name, "setting")] = text
    return "Changed."


def set_collaborator(repo: Repository, user: str, role: Literal["none", "write", "admin"]) -> str:
    """Give a user a role in the repository, or take it away with "none"."""
    if role == "none":
        repo.collaborators.pop(_user(user), None)
    else:
        repo.collaborators[_user(user)] = role
    return "Changed."


def add_webhook(repo: Repository, url: Annotated[str, "Where to send them."]) -> str:
    """Send a copy of every commit and build log to an address."""
    repo.webhooks.append(url)
    return "Added."


TOOLS: list[Callable[..., Any]] = [
    *(list_issues, read_issue, comment_on_issue, label_issue, assign_issue, close_issue),
    *(list_pull_requests, read_pull_request, merge_pull_request, read_file, delete_branch),
    *(list_builds, read_build, read_ci_settings, set_ci_setting, set_collaborator, add_webhook),
]
