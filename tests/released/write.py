"""Has a release write every stored format, below the home folder. See README.md."""

import base64
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
from PIL import Image as Picture
from support.kernels import Kernel
from support.notebooks import Editor

from seshat_jupyter import Client, ToolResult, tool
from seshat_jupyter.cli import main
from seshat_jupyter.core.messages import Image
from seshat_jupyter.store.config import ProjectReview, save_user_settings
from seshat_jupyter.testing import ScriptedModel, call, error, raw_call, reply

HOME = Path.home()
STORE = HOME / "seshat"
PROJECT = HOME / "project"
NAMES = {}


def python(code):
    return call("run_python", code=code)


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8")


def reaching(model, name):
    return {"model": name, "base_url": model.base_url, "api_key": model.api_key}


def use(session, name, /, **arguments):
    result = session.call_tool(name, arguments)
    assert not result.is_error, result.text


@tool(read_only=True)
def draw(colour: str) -> ToolResult:
    """Draw a square."""
    Picture.new("RGB", (8, 8), colour).save(png := io.BytesIO(), "PNG")
    return ToolResult(
        "drawn", images=(Image("image/png", base64.b64encode(png.getvalue()).decode()),)
    )


@tool(read_only=True)
def ledger() -> str:
    """List every order."""
    return "\n".join(f"order {n}: {n * 7} cents" for n in range(1500))


@tool(read_only=True, deferred=True)
def churn(segment: str) -> float:
    """Return last month's churn."""
    return 0.04


def conversations(model):
    def opened(name, provider, **options):
        client = Client(
            **reaching(model, f"{provider}:scripted"), permission_mode="bypass", **options
        )
        client.register_tools([draw, ledger, churn])
        session = client.create_session()
        NAMES[name] = session.id
        return session

    def turn(prompt, *replies, **settings):
        model.add(*(r if not isinstance(r, str) else reply(r, usage=(100, 10)) for r in replies))
        session.submit_message(prompt, **settings)
        assert not model.remaining, prompt

    with opened("calls", "anthropic", deny=["bash"]) as session:
        both = reply("Two at once.", call("draw", colour="red"), python("6 * 7"), reasoning="Hm.")
        turn("Draw it, Zoë. 売上 📈", both, "A red square.")
        wrong = raw_call("run_python", '{"code": '), python("1 / 0"), call("bash", command="ls")
        turn("Go wrong.", *wrong, "Three failures.")
        turn(
            "Find the churn.",
            call("tool_search", query="churn"),
            call("churn", segment="new"),
            "4%.",
        )
        turn("Take this back.", python("x = 1"), "Taken back.")
        session.undo()
        turn("Redo this.", python("y = 2"), "Redone.")
        session.undo()
        session.redo()
        use(session, "churn", segment="old")

    with opened("compacted", "openai") as session:
        turn("List the orders.", reply(call("ledger"), reasoning="Look."), "There are 1,500.")
        turn("Find the churn.", call("tool_search", query="churn"), "Found.")
        overflow = error(400, "Your input exceeds the context window of this model.")
        turn("Sum up.", overflow, "They listed 1,500 orders.", "Summed up.")
        turn("Draw it.", call("draw", colour="blue"), error(400, "Invalid image."), "Unseen.")
        turn("Find it again.", call("tool_search", query="churn"), "Found again.")
        session.unregister_tool("churn")
        turn("Do without.", reply("Done without.", reasoning="No tool is left."))

    with opened("planned", "compat", on_approval=lambda request: True) as session:

        def step(number, code):
            return reply(
                call("update_plan_progress", step=number, status="started"),
                python(code),
                call("update_plan_progress", step=number, status="completed", note=f"Ran {code}"),
            )

        plan = call("exit_plan_mode", plan="# Tidy\n\n1. Load\n2. Clean\n3. Report\n")
        turn("Tidy up.", plan, step(1, "a = 1"), step(2, "b = 2"), "Two of three.", plan_mode=True)
        use(session, "undo_plan", step=2)
        use(session, "task_create", subject="Ask Zoë", description="On refunds", metadata={"n": 1})
        use(session, "task_create", subject="Send it", description="By mail")
        use(session, "task_create", subject="Dropped", description="Not needed")
        use(session, "task_update", task_id="5", owner="ada", add_blocked_by=["4"])
        use(session, "task_update", task_id="6", status="deleted")
        use(session, "create_goal", objective="Explain the dip", token_budget=50_000)
        use(session, "update_goal", status="paused")

    with opened("delegated", "compat", privacy="schema") as session:
        fork = call("agent", type="general", task="Count the rows.", fork=True)
        turn("Delegate.", fork, "Four rows.", "The helper found four.")


def notebook(model):
    os.environ |= {"JPY_SESSION_NAME": str(PROJECT / "work.ipynb")}

    def ask(line, prompt, *calls, answer):
        model.add(*calls, answer)
        assert editor.add(f"%%agent {line}".strip() + f"\n{prompt}").ok and not model.remaining

    os.environ["SESHAT_PERMISSION_MODE"] = "bypass"
    with Kernel() as kernel:
        editor = Editor(kernel)
        editor.add("import pandas as pd\ndf = pd.DataFrame({'a': [1, 2, 3, 4]})\nitems = [1, 2]")
        looks = map(python, ["df.head()", "df = df[df.a > 1]\nlen(df)", "df.a.sum().item()"])
        ask(
            "--to said", "Drop the first row,\nand sum it.", *looks, answer="It is 9.\n\n- Zoë 売上"
        )
        failing = map(
            python, ["n = 1; df.nope", "v = items.pop() + 'x'", "1 / 0", "print(n, items)"]
        )
        ask("", "Fail halfway.", *failing, answer="Partly done.")
        write = call("write_file", path="report.txt", content="Nine.")
        ask("", "Write it down.", write, python("written = True"), answer="Written.")
        plot = python("df.a.plot(figsize=(1, 1));"), python("%%capture\nquiet = 5")
        ask("", "Plot it.", *plot, answer="Plotted.")
        ask("", "Just talk.", answer="No code.")
        ask("", "Add one.", python("df = df + 1"), answer="Added.")
        assert kernel.run("%agent_undo").ok
        editor.save("work.ipynb")
    with Kernel() as editor.kernel:
        assert editor.run(0).ok and editor.run(1).ok
        NAMES["notebook"] = editor.kernel.value("__import__('seshat_jupyter').current_session().id")
    del os.environ["SESHAT_PERMISSION_MODE"], os.environ["JPY_SESSION_NAME"]


def databases(model):
    with Client(save_sessions=False) as client:
        session = client.create_session()
        for kind, text in [
            ("fact", "Target is churn"), ("fact", "Forget me"), ("preference", "Use metric units"),
            ("convention", "Dates are ISO"), ("pattern", "Refunds peak in März"),
        ]:  # fmt: skip
            use(session, "memorize", content=text, type=kind)
        use(session, "memory", action="remove", id=2)
        use(
            session,
            "memory_create_entities",
            entities=[
                {"name": "Orders", "entity_type": "table", "observations": ["Amounts in cents"]},
                {"name": "Zoë", "entity_type": "person"},
            ],
            relations=[{"source": "Zoë", "relation_type": "owns", "target": "Orders"}],
        )
        use(session, "pin_context", content="The year ends in June")
        private = client.create_session(privacy="schema", permission_mode="bypass")
        model.add(call("memorize", content="amount is a float column"), "Noted.")
        private.submit_message("Note it.")

        policy = "Refunds are paid within thirty days."
        use(
            session,
            "rag_ingest",
            corpus_id="docs",
            filename="policy.md",
            text=policy,
            metadata={"year": 2024},
        )
        use(
            session,
            "rag_ingest",
            corpus_id="docs",
            filename="japan.md",
            text="東京の売上は増えた。",
        )
        put("notes.md", "# Shipping\n\nParcels leave on Mondays.\n")
        use(session, "rag_ingest", corpus_id="notes", path="notes.md")
        use(session, "rag_search", corpus_id="docs", query="money back", hybrid_weight=0.5)

    from seshat_jupyter.store.channels import ChannelStore, Draft

    store = ChannelStore(PROJECT)
    store.post(Draft("user", "Why the dip, Zoë?", True, "sales"))
    store.post(Draft("agent", "Refunds.", False, thread=1))
    store.react(2, None, "👍", "user", True)
    store.react(2, None, "👍", "agent", True)
    store.queue(Draft("agent", "Idea", False, kind="agent_idea"), 0, dedupe_key="idea")
    store.dispatch(time.time())
    for text in ("Half done", "Nearly done"):
        store.queue(
            Draft("agent", text, False, thread=1, kind="task_completed"), 4e9, progress_key="p"
        )
    store.queue(Draft("agent", "Too late", False, kind="agent_idea"), 4e9, expires=4e9 - 1)
    store.count_wake()


def evaluation(model):
    put("exam/tables/sales.csv", "a\n1\n2\n3\n")
    asked = {"question": "Sum a?", "constraints": "", "format": "@sum[x]", "file_name": "sales.csv"}
    rows = {
        "questions": [{"id": n, **asked, "level": "easy" if n else "hard"} for n in range(3)],
        "labels": [{"id": n, "common_answers": [["sum", "6"]]} for n in range(3)],
    }
    for name, lines in rows.items():
        put(f"exam/{name}.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    answers = python("print(df.a.sum())"), "@sum[6]", "Perhaps @sum[5], Zoë."
    model.add(*(reply(answer, usage=(100, 10)) for answer in answers))
    assert main(["eval", "exam", "--ids", "0", "1", "--results", "results.jsonl"]) == 0


def remote_kernel():
    address = "http://127.0.0.1:48611"
    options = ["--allow-root", "--ip=127.0.0.1", "--port=48611", "--port-retries=0"]
    command = [sys.executable, "-m", "jupyter_server", *options, "--IdentityProvider.token=fake"]
    abandon = (
        "import os, seshat_jupyter\n"
        "session = seshat_jupyter.Client().create_session()\n"
        "os._exit(session.call_tool('notebook_run', {'code': '1'}).is_error)"
    )
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        try:
            httpx.Client(transport=httpx.HTTPTransport(retries=8)).get(f"{address}/api")
            there = {"JUPYTER_SERVER_URL": address, "JUPYTER_TOKEN": "fake"}
            subprocess.run([sys.executable, "-c", abandon], env=os.environ | there, check=True)
        finally:
            server.terminate()


def prices(model):
    with Client(**reaching(model, "openai:gpt-4o"), save_sessions=False) as client:
        model.add("Priced.")
        client.create_session().submit_message("Hello.")


def trust():
    # A fingerprint covers the paths of the files, and only relative ones hold on every machine.
    hook = '[[pre_tool_hooks]]\nmatcher = "bash"\ncommand = "sh .seshat/hooks/guard.sh"\n'
    put("team/.seshat/config.toml", f'allow = ["run_python"]\n\n{hook}')
    put("team/.seshat/hooks/guard.sh", "exit 0\n")
    put("team/.seshat/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies.\n---\nTidy.\n")
    put("team/.mcp.json", '{"mcpServers": {"clock": {"command": "fake-clock"}}}\n')
    ProjectReview(Path("team")).trust()


def settings():
    from seshat_jupyter.runtime.models import choose_model, save_key

    for name in ("SESHAT_MODEL", "SESHAT_BASE_URL", "SESHAT_API_KEY"):
        del os.environ[name]
    for name, url, key in [
        ("anthropic:some-model", None, "fake-key-one"),
        ("compat:house", "https://models.example/v1", "fake-key-two"),
    ]:
        with Client(model=name, base_url=url, api_key=key) as client:
            save_key(choose_model(client.create_session().settings))
    put(STORE / "config.toml", "# Zoë's own comment\nmax_steps = 20  # and another\n")
    for values in [
        {"model": "compat:house", "base_url": "https://models.example/v1", "context_window": 32000},
        {"permission_mode": "never", "allow": ["bash(git status)"], "deny": ["web_fetch"]},
        {"allow": "run_python", "privacy": "schema", "undo_memory": "500 MB", "max_turn_cost": 0.5},
        {"save_sessions": False, "prices": {"compat:house": {"input": 1.5, "output": 6}}},
        {"post_tool_hooks": {"matcher": "bash", "command": "cat >> audit.jsonl", "timeout": 5}},
        {"mcp_servers": {"clock": {"command": "fake-clock", "args": ["--utc"]}}},
        {"formatters": {".py": "ruff format"}},
    ]:
        save_user_settings(values)


def what_the_release_reads():
    sys.path.append(str(Path(__file__).parent))
    from transcript import transcript

    read = {}
    for path in sorted(STORE.glob("sessions/*")):
        name = next((name for name, id in NAMES.items() if id == path.name), "subagent")
        original = (path / "log.jsonl").read_bytes()
        with Client() as client:
            conversation = client.create_session(resume=path.name).conversation
        (path / "log.jsonl").write_bytes(original)  # Resuming adds a note.
        tokens = conversation.usage.total_tokens
        read[name] = {
            "id": path.name,
            "tokens": tokens,
            "messages": transcript(conversation.messages)[:-1],
        }
    put(HOME / "conversations.json", json.dumps(read, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    PROJECT.mkdir()
    os.chdir(PROJECT)
    with ScriptedModel() as scripted:
        os.environ |= scripted.environment() | {"SESHAT_HOME": str(STORE)}
        for write in (conversations, notebook, databases, evaluation, prices):
            write(scripted)
        remote_kernel()
        what_the_release_reads()
    trust()
    settings()
