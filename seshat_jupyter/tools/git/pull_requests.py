"""Pull requests, through GitHub's own `gh`."""

import asyncio
import json
import re
from dataclasses import dataclass, replace
from typing import Any

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import clip, listed
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.git.commits import cautions
from seshat_jupyter.tools.git.diff import Comparison, patches, summary
from seshat_jupyter.tools.git.log import commits
from seshat_jupyter.tools.git.repository import (
    GitError,
    Repository,
    environment,
    run,
    said,
    unquoted,
    without_passwords,
)
from seshat_jupyter.tools.git.scope import Scope, section
from seshat_jupyter.tools.git.status import read_status

GH_SECONDS = 60
MAX_TITLE, MAX_BODY = 256, 65_536  # GitHub's limits.

_ADDRESS = re.compile(
    r"(?:(?:https?|ssh|git)://)?(?:[^/]+@)?(\w[\w.-]+)(?::\d+/|[:/])([\w.-]+)/([\w.-]+?)(?:\.git)?/?"
)
_FIELDS = "number,title,state,isDraft,author,headRefName,baseRefName,url"
_DETAILS = f"{_FIELDS},body,reviewDecision,statusCheckRollup,comments,reviews"


@dataclass(frozen=True)
class PullRequest:
    """The arguments for `gh pr`, and for the `git push` that comes first, if one does."""

    repository: Repository
    arguments: tuple[str, ...]
    body: str | None = None
    push: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Remote:
    name: str
    host: str
    owner: str
    project: str

    def __str__(self) -> str:
        return f"{self.host}/{self.owner}/{self.project}"


async def _remotes(scope: Scope) -> tuple[_Remote, _Remote]:
    """Where the branch is pushed, and where pull requests are: in a fork, at `upstream`."""
    repository = scope.repository
    names, branch = await repository.lines("remote"), await repository.branch()
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault")
    wanted = [await repository.value("config", "--get", key) for key in keys]
    own = next((name for name in (*wanted, "origin", *names) if name in names), None)
    if own is None:
        raise GitError("This repository has no remote. Add one with `git remote add origin URL`.")
    return await _remote(scope, own), await _remote(
        scope, "upstream" if "upstream" in names else own
    )


async def _remote(scope: Scope, name: str) -> _Remote:
    url = await scope.repository.read("remote", "get-url", "--", name)
    if not (address := _ADDRESS.fullmatch(url)):
        raise GitError(f"The remote {name} ({without_passwords(url)}) is not a GitHub address.")
    _require_allowed(scope.context, url)
    return _Remote(name, *address.groups())


def _require_allowed(context: ToolContext, url: str) -> None:
    """The gate cannot check the host, because only the repository knows it."""
    if address := _ADDRESS.fullmatch(url):
        intent = replace(context.intent, hosts=(address[1].lower(),))
        if rule := intent.first_match(context.settings.deny):
            raise GitError(f"Denied: the rule {rule} forbids reaching {address[1]}.")


async def plan_reading(context: ToolContext, action: str, number: int | None) -> Prepared:
    scope = await Scope.of(context)
    own, home = await _remotes(scope)
    if action == "list":
        what, rest = "List the open pull requests", ["--limit=30", f"--json={_FIELDS}"]
    else:
        branch = await scope.repository.branch()
        if (number is None and not branch) or (number is not None and number < 1):
            raise GitError("Give the number of a pull request, from 1.")
        which = str(number or _head(own, home, branch))
        what, rest = f"View the pull request {which}", [f"--json={_DETAILS}", "--", which]
    request = PullRequest(scope.repository, (action, f"--repo={home}", *rest))
    return Prepared(Preview(f"{what} of {home}, signed in as you.", "text"), request)


def _head(own: _Remote, home: _Remote, branch: str) -> str:
    return branch if own.owner == home.owner else f"{own.owner}:{branch}"


async def _base(repository: Repository, remote: str, given: str | None) -> tuple[str, str]:
    prefix = f"refs/remotes/{remote}/"
    default = await repository.value("symbolic-ref", "--quiet", f"{prefix}HEAD")
    if given:
        await repository.check_branch_name(given)
    for name in [given] if given else [default.removeprefix(prefix), "main", "master"]:
        if commit := await repository.find(prefix + name):
            return name, commit
    raise GitError(
        f"The branch {given or 'main'} of {remote} is not known here. Give another base, or run "
        f"`git fetch {remote}` first."
    )


async def plan_creation(
    context: ToolContext, title: str, body: str, base: str | None, draft: bool
) -> Prepared:
    if not 0 < len(title.strip()) <= MAX_TITLE or "\n" in title or len(body) > MAX_BODY:
        raise GitError(
            f"Give a title of one line, up to {MAX_TITLE} characters, and a body of up to "
            f"{MAX_BODY:,}."
        )
    scope = await Scope.of(context)
    repository = scope.repository
    branch, commit = await repository.branch(), await repository.find("HEAD")
    if not (branch and commit):
        raise GitError("A pull request needs a branch with commits. Use git_branch and git_commit.")
    own, home = await _remotes(scope)
    base, base_commit = await _base(repository, home.name, base)
    if branch == base and own == home:
        raise GitError(f"You are on {base} itself. Create a branch with git_branch first.")
    span = f"{base_commit}..{commit}"
    fork_point = await repository.value("merge-base", base_commit, commit)
    if not (fork_point and (new := await commits(repository, span, "--"))):
        raise GitError(f"{branch} has no commits on top of {base}. Commit first, or give a base.")
    # A file that one commit adds and the next removes is published all the same.
    listing = ("log", "--format=", "--name-only", "--no-renames", "-c", span, "--")
    touched = sorted(set(map(unquoted, await repository.lines(*listing))))
    if denied := [scope.shown(path) for path in touched if scope.denied(path)]:
        raise GitError(f"That would publish {listed(denied)}, which a deny rule names.")
    urls = await repository.lines("remote", "get-url", "--push", "--all", "--", own.name)
    for url in urls:
        _require_allowed(context, url)
    comparison = Comparison(repository, fork_point, commit)
    changes = await comparison.changes()
    in_result = {path for change in changes for path in (change.source, change.path)}
    lines = [
        f"Push {branch} to {without_passwords(' and '.join(urls))}",
        f"Open a {'draft ' * draft}pull request into {base} of {home}:",
        *("", *(f"    {line}" for line in f"{title}\n\n{body}".strip().split("\n")), ""),
        *(f"Runs the repository's {name} hook." for name in await repository.hooks("pre-push")),
        *await asyncio.to_thread(cautions, scope, touched),
        *section("Commits", new),
        *section("Files", [summary(scope, change) for change in changes]),
        *section(
            "Only in earlier commits", [scope.shown(p) for p in touched if p not in in_result]
        ),
    ]
    if (await read_status(repository, "--untracked-files=no")).entries:
        lines.append("Uncommitted changes are not part of it.")
    card = "\n\n".join(["\n".join(lines), *await patches(scope, comparison, changes)])
    arguments = (
        *("create", f"--repo={home}", f"--base={base}", f"--head={_head(own, home, branch)}"),
        *(f"--title={title}", "--body-file=-", *["--draft"] * draft),
    )
    # The hash, not the branch: a commit made after the card was shown stays here.
    only_this = ("--no-follow-tags", "--recurse-submodules=no", "--", own.name)
    push = ("push", *only_this, f"{commit}:refs/heads/{branch}")
    return Prepared(Preview(card, "diff"), PullRequest(repository, arguments, body, push))


async def send(request: PullRequest) -> ToolResult:
    repository, action = request.repository, request.arguments[0]
    if request.push:
        await repository.change(*request.push)
    argv, label = ["gh", "pr", *request.arguments], f"gh pr {action}"
    done = await run(argv, label, repository.top, environment(), GH_SECONDS, request.body)
    if done.code:
        remedy = " The user must sign in with `gh auth login`." if done.code == 4 else ""
        pushed = " The branch has been pushed." if request.push else ""
        raise GitError(f"{label} failed.{remedy}{pushed}", said(done))
    if action == "create":
        return plain(f"Pushed the branch, and opened {done.stdout.strip()}")
    try:
        answer = json.loads(done.stdout)
        found = answer if action == "list" else [answer]
        heads = [_heading(each) for each in found]
        texts = [
            f"{head}\n  {each['title']} (by {_author(each)})"
            for head, each in zip(heads, found, strict=True)
        ]
        texts += _details(answer) if action == "view" else []
    except (ValueError, KeyError, TypeError):
        raise GitError(f"{label} gave an answer that cannot be read.", said(done)) from None
    none = "There are no open pull requests."
    return ToolResult(
        clip("\n".join(texts), 10_000) or none, without_values="\n".join(heads) or none
    )


def _heading(found: dict[str, Any]) -> str:
    state = "draft" if found["isDraft"] else found["state"].lower()
    branches = f"{found['headRefName']} → {found['baseRefName']}"
    return f"#{found['number']} {state}, {branches}, {found['url']}"


def _author(found: dict[str, Any]) -> str:
    return str((found.get("author") or {}).get("login") or "a deleted account")


def _details(found: dict[str, Any]) -> list[str]:
    checks = [
        f"{check.get('name') or check.get('context')}: "
        f"{check.get('conclusion') or check.get('state') or check.get('status')}"
        for check in found["statusCheckRollup"] or ()
    ]
    remarks = [
        f"{_author(each)}: {each['body'] or each.get('state', '')}"
        for each in (*found["reviews"], *found["comments"])
    ]
    review = [f"Review: {found['reviewDecision']}"] if found["reviewDecision"] else []
    return [found["body"], *review, *section("Checks", checks), *section("Comments", remarks)]
