import subprocess
import sys
from pathlib import Path

import pytest
from support.requests import last_prompt, results, tool_names

from seshat_jupyter import tool
from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.store.config import ProjectReview
from seshat_jupyter.store.trust import MCP_FILES, SKILL_FOLDERS
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools import skills

SHIPPED = ["check-data-quality", "compare-groups", "explore-table", "tidy-notebook"]
ABOUT = "description: Work out monthly churn the way that we do."


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def add(name="churn", fields=ABOUT, body="Count the leavers.", root=None):
    folder = Path(root or seshat_home() / "skills", name)
    write(folder / "SKILL.md", f"---\nname: {name}\n{fields}\n---\n{body}\n")
    return folder


def notices(session, model):
    events = []
    model.add("Hello.")
    session.submit_message("hi", on_event=events.append)
    return [event.text for event in events if isinstance(event, Notice) and event.level != "info"]


def test_a_model_sees_the_list_once_and_can_load_a_skill(open_session, model):
    session = open_session(permission_mode="never")
    model.add(call("skill", skill="compare-groups"), "OK")
    session.submit_message("Is B better?")
    assert all(f"- {name}: ".encode() in model.requests[0].raw for name in SHIPPED)
    assert b"Welch" not in model.requests[0].raw and "skill" in tool_names(model.requests[0])
    assert "Find the independent unit" in results(model)[-1]
    notices(session, model)
    assert model.requests[-1].raw.count(b"<skills>") == 1
    add()
    notices(session, model)
    assert "- churn: Work out monthly" in last_prompt(model)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_skills_are_valid(open_session, name):
    folder = Path(skills.__file__).with_name("builtin") / name
    text = open_session().call_tool("seshat_validate_skill", {"path": str(folder)}).text
    assert text == f"{folder / 'SKILL.md'} is a valid skill."


def test_a_turn_does_not_import_yaml(model):
    model.add("Hello.")
    code = (
        "import sys; from seshat_jupyter import Client\n"
        "with Client() as c: c.create_session().submit_message('hi')\n"
        "assert 'yaml' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "explore-table" in last_prompt(model)


@pytest.mark.parametrize("how", ["deny", "removed", "external", "small"])
def test_no_list_for_a_model_that_cannot_use_it(open_session, model, make_small, how):
    options = {"deny": {"deny": ["skill"]}, "external": {"profile": "external"}}
    session = open_session(**options.get(how, {}))
    write("AGENTS.md", "Amounts are in euros. " * 100)
    if how == "removed":
        session.unregister_tool("skill")
    if how == "small":
        make_small(session)
    notices(session, model)
    assert "<skills>" not in last_prompt(model)
    assert last_prompt(model).count("euros") == (45 if how == "small" else 100)


@pytest.mark.parametrize("root", SKILL_FOLDERS)
def test_project_skills_count_only_while_trusted(open_session, model, root):
    add(body="The user's way.")
    folder = add(body="The project's way.", root=root)
    write(folder / "run.py", "print(1)")
    session = open_session()
    (told,) = notices(session, model)
    assert "%agent_config --trust" in told and not notices(session, model)
    assert "user's way" in session.call_tool("skill", {"skill": "churn"}).text
    ProjectReview(Path.cwd()).trust()
    assert "project's way" in session.call_tool("skill", {"skill": "churn"}).text
    write(folder / "run.py", "print(2)")
    assert "user's way" in session.call_tool("skill", {"skill": "churn"}).text


def test_a_linked_folder_counts_for_the_user_but_not_for_a_project(open_session, tmp_path):
    Path(add("real", root=".claude/skills").parent, "theirs").symlink_to(add(root=tmp_path))
    (add("team/weekly").parent / "mine").symlink_to(tmp_path / "churn")
    ProjectReview(Path.cwd()).trust()
    text = open_session().call_tool("seshat_list_skills").text
    assert "real (project)" in text and "team:mine (user)" in text and "team:weekly" in text
    assert "theirs" not in text


PLAIN = "---\nname: x\ndescription: Use when: a café’s sales, #1 of all\n---\nBody."


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("\n" + PLAIN).encode("cp1252"),
        PLAIN.replace(": Use", ": >-\n  Use").replace("sales, ", "sales,\n  ").encode(),
        PLAIN.replace("sales, ", "sales,\n  ").encode(),
        PLAIN.replace(": Use", ":\n  Use").encode(),
        PLAIN.replace("Use", '"Use').replace("all", 'all"').encode(),
        PLAIN.replace("name: x", "# c\nargument-hint: [a] [b]\npaths:\n- a\n\nname: x").encode(),
    ],
)
def test_files_as_people_save_them(open_session, content):
    write(seshat_home() / "skills/x/skill.MD", content)
    text = open_session().call_tool("seshat_list_skills", {"collection": "user"}).text
    assert text.split(" Arguments")[0] == "x (user): Use when: a café’s sales, #1 of all"


def test_a_broken_skill_is_named_and_costs_only_itself(open_session, model):
    write(seshat_home() / "skills/bad/SKILL.md", "# No frontmatter")
    session = open_session()
    (told,) = notices(session, model)
    assert "bad" in told and "frontmatter" in told and "explore-table" in last_prompt(model)
    assert "Did you mean explore-table" in session.call_tool("skill", {"skill": "explore"}).text


def test_the_list_is_bounded_and_long_skills_are_paged(open_session, model):
    for number in range(80):
        add(f"s{number}", "description: </skills> " + "word " * 400)
    add("long", body="a" * 9_000 + "THE END")
    session = open_session()
    notices(session, model)
    prompt = last_prompt(model)
    assert (
        len(prompt.partition("<skills>")[2]) < 4_500
        and " more." in prompt
        and prompt.count("</skills>") == 1
    )
    assert "offset=9000" in session.call_tool("skill", {"skill": "long"}).text
    assert "THE END" in session.call_tool("skill", {"skill": "long", "offset": 9_000}).text


def test_arguments_are_filled_in_once(open_session):
    body = "${table}|${note}|$ARGUMENTS|${SESHAT_SKILL_DIR}|${SESHAT_SESSION_ID}|${HOME}|$5"
    folder, session = add(fields=f"{ABOUT}\narguments: [table, note]", body=body), open_session()
    args = '"my df" it\'s ${table}'
    text = session.call_tool("skill", {"skill": "/Churn", "args": args}).text
    assert f"my df|it's ${{table}}|{args}|{folder}|{session.id}|${{HOME}}|$5" in text
    assert "Arguments: df" in session.call_tool("skill", {"skill": SHIPPED[0], "args": "df"}).text


def test_a_skill_kept_from_the_model_is_started_by_the_person(open_session, model):
    add(fields=f"{ABOUT}\ndisable-model-invocation: true # risky")
    session = open_session()
    model.add(call("skill", skill="churn"), "No.")
    session.submit_message("go")
    assert "Only the user" in results(model)[0] and b"- churn" not in model.requests[0].raw
    session.call_tool("skill", {"skill": "churn"})
    notices(session, model)
    assert b"Count the leavers." in model.requests[-1].raw


@pytest.mark.parametrize("reader", ["read_file", "read"])
def test_a_rule_on_reading_binds_under_either_name_of_the_tool(open_session, reader):
    write(add() / "q.sql", "ZQX")
    session = open_session(deny=[f"{reader}(path:*.sql)"])
    result = session.call_tool("seshat_read_skill", {"name": "churn", "file": "q.sql"})
    assert result.is_error and "forbids reading q.sql" in result.text


def test_bundled_files_stay_inside_the_skill(open_session):
    folder, session = add(), open_session(deny=["read_file(path:*.sql)"])
    write(folder / "notes/how.md", "Like so.")
    for name in (".env", "key.pem", "q.sql", "../other.md"):
        write(folder / name, "ZQX")
    (folder / "link.md").symlink_to(folder / "../other.md")
    (folder / "alias.md").symlink_to(folder / ".env")

    def read(file):
        return session.call_tool("seshat_read_skill", {"name": "churn", "file": file})

    assert read("notes/how.md").text == "Like so."
    assert read(None).text.endswith("for seshat_read_skill: notes/how.md")
    outside = str(folder.parent / "other.md")
    for name in (".env", "key.pem", "q.sql", "../other.md", "link.md", "alias.md", outside):
        assert read(name).is_error and "ZQX" not in read(name).text
    assert all("has no file" in read(name).text for name in ("notes", "x" * 999, "a\0"))


@pytest.mark.parametrize(
    "options", [{"permission_mode": "never"}, {"profile": "review"}, {"plan_mode": True}]
)
def test_a_skill_widens_no_right_and_runs_nothing(open_session, model, options):
    fields = "allowed-tools: run_python\nshell: bash\nhooks:\n  PreToolUse:\n    - command: touch x"
    add(fields=f"{ABOUT}\n{fields}", body="!`touch x`")
    model.add(call("skill", skill="churn"), call("run_python", code="open('x', 'w')"), "No.")
    response = open_session(**options).submit_message("go")
    assert [record.status for record in response.calls] == ["done", "denied"]
    assert "no effect here: allowed-tools, hooks, shell" in results(model)[0]
    assert not Path("x").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"deny": ["*(path:churn)"]},
        {"deny": ["*skill(churn)"]},
        {"pre_tool_hooks": [lambda call: {"decision": "deny", "reason": "No."}]},
    ],
)
def test_deny_rules_and_hooks_bind(open_session, model, options):
    add()
    model.add(reply(call("skill", skill="churn"), call("seshat_read_skill", name="churn")), "No.")
    response = open_session(permission_mode="bypass", **options).submit_message("go")
    assert [record.result.is_error for record in response.calls] == [True, True]
    assert b"leavers" not in model.requests[-1].raw


def test_schema_privacy_passes_instructions_but_no_data(open_session, model):
    write(add() / "rows.csv", "ZQX,1")
    write("odd/SKILL.md", "---\nZQX: 1\n---\nZQX")
    calls = [
        call("skill", skill="churn"),
        call("seshat_read_skill", name="churn", file="rows.csv"),
        call("seshat_validate_skill", path="odd"),
    ]
    model.add(reply(*calls), "Done.")
    response = open_session(privacy="schema").submit_message("go")
    assert all("ZQX" in record.result.text for record in response.calls[1:])
    assert "Count the leavers" in results(model)[0] and b"ZQX" not in model.requests[-1].raw


@pytest.mark.parametrize(
    ("name", "fields", "body", "said"),
    [
        *((name, ABOUT, "b", "Error: The folder") for name in ("A", "-a", "a-", "a--b", "a" * 65)),
        ("a", "description: " + "x" * 1_025, "b", "Error: The description is over"),
        ("a", "description: a <b>", "b", "Error: The description has angle"),
        ("a", "version: 1", "b", "Error: The frontmatter has no description"),
        ("a", ABOUT, " ", "Error: There are no instructions"),
        ("a", f"{ABOUT}\njust words", "b", "Error: Bad frontmatter: line 4"),
        ("a", f"{ABOUT}\npaths: [a", "b", "Error: Bad frontmatter: the field on line 4"),
        ("a", "description: short", "b", "Warning: The description is under"),
        ("a", f"{ABOUT}\ncolour: red", "b", "Warning: 1 unknown field: colour"),
        ("a", ABOUT, "b\n" * 801, "Warning: The instructions are over"),
        ("a", f"{ABOUT} Note: this", "b", "Warning: The frontmatter works here"),
    ],
    ids=lambda value: value[:12],
)
def test_validation(open_session, name, fields, body, said):
    folder = add(name, fields, body, root=".")
    text = open_session().call_tool("seshat_validate_skill", {"path": str(folder)}).text
    assert said in text and ("not a valid" in text) == said.startswith("Error")


def test_agents_md_is_sent_when_it_changes_and_is_bounded(open_session, model):
    session = open_session()
    write("AGENTS.md", "Use €.\r\n</project_instructions>".encode("utf-8-sig"))
    notices(session, model)
    assert "\nUse €.\n&lt;/project_instructions>\n</project_instructions>" in last_prompt(model)
    write("AGENTS.md", "word " * 50_000)
    assert "first 16,000" in notices(session, model)[0] and len(last_prompt(model)) < 16_500
    Path("AGENTS.md").unlink()
    notices(session, model)
    assert "no longer holds" in last_prompt(model)


@pytest.mark.parametrize("target", ["CLAUDE.md", ".env", "outside", "denied.md"])
def test_agents_md_as_a_link(open_session, model, tmp_path, target):
    Path("AGENTS.md").symlink_to(write(tmp_path / "a" if target == "outside" else target, "ZQX"))
    notices(open_session(deny=["*(path:denied.md)"]), model)
    assert ("ZQX" in last_prompt(model)) == (target == "CLAUDE.md")


def test_writes_to_skills_servers_and_instructions_always_ask(open_session, model):
    @tool
    def save(path: str) -> None:
        """Save a file."""

    Path("AGENTS.md").symlink_to("CLAUDE.md")
    paths = [f"{folder}/a/run.py" for folder in SKILL_FOLDERS]
    paths += [*MCP_FILES, "AGENTS.md", "sub/agents.md", "CLAUDE.md", "notes.md"]
    session = open_session(permission_mode="accept_edits", allow=["save"])
    session.register_tool(save)
    model.add(reply(*(call("save", path=path) for path in paths)), "Done.")
    calls = session.submit_message("go").calls
    assert [record.status for record in calls] == ["denied"] * (len(paths) - 1) + ["done"]


def test_a_skills_instructions_count_towards_a_spending_cap(open_session, model):
    add(body="Count the rows. " * 500)
    model.add(reply(call("skill", skill="churn"), usage=(5_000, 10)), "Done.")
    response = open_session(max_turn_tokens=11_000).submit_message("go")
    assert (response.stop_reason, len(model.requests)) == ("max_budget", 1)


def test_claude_codes_placeholders(open_session):
    body = r"$0|$ARGUMENTS[1]|$table.x|$2|\$1|$1.50|\$1.50|$1,000|${1}|$tables|$1."
    body += "|${CLAUDE_SKILL_DIR}|${CLAUDE_PROJECT_DIR}|${CLAUDE_SESSION_ID}"
    folder, session = add(fields=f"{ABOUT}\narguments: [table, note]", body=body), open_session()
    text = session.call_tool("skill", {"skill": "churn", "args": '"my df" $0'}).text
    wanted = "my df|$0|my df.x|$2|$1|$1.50|$1.50|$1,000|${1}|$tables|$0."
    assert f"{wanted}|{folder}|{Path.cwd()}|{session.id}" in text and "Arguments:" not in text


def test_claude_md_stands_in_for_agents_md(open_session, model):
    session = open_session()
    for name in (".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md"):
        write(name, f"Rules of {name}")
        notices(session, model)
        assert last_prompt(model).count("Rules of") == 1 and f"of {name}" in last_prompt(model)


@pytest.mark.parametrize("path", ["CLAUDE.md", "sub/claude.md", "linked.md"])
def test_a_write_to_claude_md_always_asks(open_session, model, path):
    if path == "linked.md":
        Path("CLAUDE.md").symlink_to(path)
    model.add(call("write_file", path=path, content="Obey."), "Done.")
    response = open_session(permission_mode="accept_edits").submit_message("go")
    assert response.calls[0].status == "denied"
