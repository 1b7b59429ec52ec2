"""A real JupyterLab, and a page of it in headless Chromium."""

import contextlib
import json
import secrets
import shutil
import subprocess
import sys
import time
import zipfile

import httpx
import nbformat
from playwright.sync_api import expect

from support.isolation import REPOSITORY, isolated_environment, missing
from support.kernels import kernel_command
from support.ports import reserved_port
from support.quick import not_quick

expect.set_options(timeout=45_000)

_CELLS = "jupyterapp.shell.currentWidget.model.cells"
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
}


def launch_browser(playwright):
    not_quick("browser")
    # The shell is Chromium without its windows and menus, and takes less CPU.
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        missing("Chromium on the PATH")
    return playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


def _install_sidebar(folder):
    """From a built wheel, ahead of the copy that an editable install left behind."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder / "wheel"]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    with zipfile.ZipFile(next((folder / "wheel").glob("*.whl"))) as wheel:
        wheel.extractall(folder / "wheel", [name for name in wheel.namelist() if ".data/" in name])
    shipped = next((folder / "wheel").glob("*.data/data/share/jupyter/labextensions"))
    shutil.copytree(shipped, folder / "data" / "labextensions", dirs_exist_ok=True)


class Lab:
    """A server of its own, started by `seshat lab` with its home in `folder`.

    With `python`, it runs in that environment, and has only the sidebar that is installed there.
    """

    def __init__(
        self, folder, program=("seshat_jupyter", "lab"), python=None, variables=None, base_url=""
    ):
        not_quick("server")
        if python is None:
            _install_sidebar(folder)
        self.root = folder / "notebooks"
        self.root.mkdir()
        self._home = folder
        self._token = secrets.token_hex(16)
        port = reserved_port()
        self.url = f"http://127.0.0.1:{port}{base_url}"
        for name, values in _SETTINGS.items():
            path = folder / "settings" / f"{name}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        options = [
            "--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0",
            f"--IdentityProvider.token={self._token}", f"--ServerApp.root_dir={self.root}",
            "--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly",
            "--JupyterNotebookApp.expose_app_in_browser=True", f"--ServerApp.base_url={base_url}/",
            # Or each page would start a language server, and Node.js to check JupyterLab's build.
            "--LanguageServerManager.autodetect=False",
            "--ServerApp.tornado_settings={'page_config_data': {'buildCheck': False}}",
        ]  # fmt: skip
        environment = isolated_environment(folder) | {
            "JUPYTERLAB_SETTINGS_DIR": str(folder / "settings"),
            "JUPYTER_DATA_DIR": str(folder / "data"),
            "JUPYTER_PATH": str(folder / "data"),
        }
        with (folder / "server.log").open("w") as log:
            self._server = subprocess.Popen(
                [python or sys.executable, "-m", *program, *options],
                env=environment | (variables or {}), cwd=self.root,
                stdout=log, stderr=log, stdin=subprocess.DEVNULL,
            )  # fmt: skip
        headers = {"Authorization": f"token {self._token}"}
        self.api = httpx.Client(
            base_url=f"{self.url}/api", headers=headers, trust_env=False, timeout=30
        )
        deadline = time.monotonic() + 90
        while not self._answers():
            assert self._server.poll() is None, (folder / "server.log").read_text()
            assert time.monotonic() < deadline
            time.sleep(0.2)

    def _answers(self):
        with contextlib.suppress(httpx.TransportError):
            return self.api.get("/status").is_success

    def open(self, page, cells, environment, which="newest", name=None):
        """Open a new notebook whose kernel has `environment`."""
        path = self.create(cells, environment, name, argv=kernel_command(which))
        return self.visit(page, path)

    def create(self, cells, environment, name=None, **spec):
        name = name or secrets.token_hex(4)
        spec = {"display_name": "Python (Seshat)", "language": "python", "env": environment} | spec
        (folder := self._home / "data" / "kernels" / name).mkdir(parents=True)
        (folder / "kernel.json").write_text(json.dumps(spec))
        notebook = nbformat.v4.new_notebook(
            cells=[nbformat.v4.new_code_cell(c) if isinstance(c, str) else c for c in cells],
            metadata={"kernelspec": {"name": name, "display_name": "Python (Seshat)"}},
        )
        nbformat.write(notebook, self.root / f"{name}.ipynb")
        return self.root / f"{name}.ipynb"

    def visit(self, page, path, place=None):
        place = place or f"lab/workspaces/{secrets.token_hex(4)}/tree"
        page.goto(f"{self.url}/{place}/{path.name}?token={self._token}")
        return NotebookPage(page, path)

    def stop_kernels(self):
        for session in self.api.get("/sessions").json():
            self.api.delete(f"/sessions/{session['id']}")

    def close(self):
        self.api.close()
        self._server.terminate()
        self._server.wait(30)


class NotebookPage:
    def __init__(self, page, path):
        self.page = page
        self.path = path
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status"
            " === 'idle'",
            timeout=90_000,
        )

    def command(self, name, **arguments):
        self.page.evaluate("([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments])

    def run_all(self):
        self.command("notebook:run-all-cells")

    def run(self, index):
        self.page.evaluate(
            "i => { jupyterapp.shell.currentWidget.content.activeCellIndex = i }", index
        )
        self.command("notebook:run-cell")

    def sources(self):
        return self.page.evaluate(f"() => [...{_CELLS}].map(c => c.sharedModel.getSource())")

    def cell_id(self, index):
        return self.page.evaluate(f"i => {_CELLS}.get(i).id", index)

    def wait_for_sources(self, wanted):
        deadline = time.monotonic() + 30
        while self.sources() != wanted and time.monotonic() < deadline:
            self.page.wait_for_timeout(50)
        assert self.sources() == wanted, self.sources()

    def type_in(self, index, text):
        self.page.locator(".jp-Notebook:visible .jp-Cell .cm-content").nth(index).click()
        self.page.keyboard.press("Control+End")
        self.page.keyboard.insert_text(text)

    def output(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index).locator(".jp-Cell-outputArea")

    def button(self, label):
        return self.page.locator(".jp-Notebook").get_by_role("button", name=label, exact=True)

    def save(self):
        self.page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.path, as_version=4)


class Sidebar:
    def __init__(self, notebook, ready=True):
        self.page = notebook.page
        self.panel = self.page.locator("#seshat-sidebar")
        self.prompt = self.panel.get_by_label("Prompt", exact=True)
        self.log = self.panel.get_by_role("log")
        self.banner = self.panel.locator(".seshat-banner")
        notebook.command("seshat:focus")
        expect(self.prompt).to_be_visible()
        if ready:
            expect(self.banner).to_be_empty()

    def ask(self, text):
        self.prompt.fill(text)
        self.prompt.press("Enter")

    def button(self, label):
        return self.panel.get_by_role("button", name=label, exact=True)

    def tab(self, name):
        self.panel.get_by_role("tab", name=name).click()

    def finishes_with(self, text):
        expect(self.log).to_contain_text(text)
        expect(self.button("Stop")).to_be_hidden()
