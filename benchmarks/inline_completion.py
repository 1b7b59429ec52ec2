"""What inline completion adds to the model's own time, and to a cell's.

The model answers at once, so all the time between the debounce and the ghost text is ours.
"""

import statistics
import time

from harness import isolated, plain_kernel, show
from playwright.sync_api import expect, sync_playwright
from support.lab import Lab, launch_browser

from seshat_jupyter.kernel.link import COMM, PROTOCOL
from seshat_jupyter.testing import ScriptedModel

RUNS = 40
DATA = """import sqlite3, numpy as np, pandas as pd
con = sqlite3.connect(':memory:')
frames = [pd.DataFrame(np.zeros((10_000, 20))).add_prefix('column_') for _ in range(20)]
for n, frame in enumerate(frames):
    frame.head().to_sql(f'table_{n}', con)
globals().update({f'frame_{n}': frame for n, frame in enumerate(frames)})
globals().update({f'limit_{n}': n for n in range(100)})"""
ABOVE = [
    f"part_{n} = frame_1[frame_1['column_2'] > {n}].groupby('column_3').sum()" for n in range(20)
]

# The clock starts when JupyterLab's debounce calls the provider.
WATCH = """async () => {
    const script = [...document.scripts].find(s => s.src.includes('/seshat-jupyter/'));
    const {Suggestions} = await import(new URL('suggestions.js', script.src));
    const fetch = Suggestions.prototype.fetch;
    let asked = 0;
    window.delays = [];
    Suggestions.prototype.fetch = function (...given) {
        asked = performance.now();
        return fetch.apply(this, given);
    };
    new MutationObserver(() => {
        if (!asked || !document.querySelector('.jp-GhostText')?.textContent) return;
        delays.push(performance.now() - asked);
        asked = 0;
    }).observe(document.body, {childList: true, subtree: true});
}"""
ROUND_TRIP = """async () => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    const started = performance.now();
    await kernel.requestCommInfo({target_name: 'none'});
    return performance.now() - started;
}"""


def ghost_text(lab, browser, model, privacy):
    settings = {"SESHAT_INLINE_COMPLETION": "true", "SESHAT_PRIVACY": privacy}
    page = browser.new_page()
    notebook = lab.open(page, [DATA, *ABOVE, ""], model.environment() | settings)
    notebook.run(0)
    expect(page.locator(".jp-InputPrompt").first).to_contain_text("1")
    notebook.wait_until_idle()
    page.evaluate(WATCH)
    notebook.type_in(len(ABOVE) + 1, "")
    for number in range(RUNS + 1):
        model.add(f"```python\nresult_{number} = frame_3.describe()\n```")
        page.keyboard.press("Control+A")
        page.keyboard.press("Backspace")
        page.keyboard.insert_text(f"result_{number} = frame_3.")
        page.wait_for_function("n => delays.length > n", arg=number, polling=100)
    first, *later = page.evaluate("delays")
    floor = statistics.median(page.evaluate(ROUND_TRIP) for _ in range(RUNS))
    figures = {
        "first in a kernel": first,
        "median": statistics.median(later),
        "95th percentile": statistics.quantiles(later, n=20)[-1],
        "floor: one message to the kernel and back": floor,
    }
    show(f"From the debounce to ghost text, privacy {privacy}", "ms", figures)
    print(f"  The median is {figures['median'] / floor:.1f} times the floor. The target is 30 ms.")
    page.close()
    lab.stop_kernels()


def cells(is_on):
    """Each comes a little later after the last, so that some meet the look at the variables."""
    with plain_kernel() as kernel:
        kernel.run(f"%load_ext seshat_jupyter\n%agent_config inline_completion {is_on}\n{DATA}")
        request = {"type": "request", "protocol": PROTOCOL, "id": "", "arguments": {}}
        kernel._send(COMM, request | {"method": "prepare_to_suggest"})
        time.sleep(2)
        times = []
        for number in range(RUNS):
            time.sleep(0.09 + number / 1_000)
            started = time.perf_counter()
            kernel.run("1")
            times.append(1_000 * (time.perf_counter() - started))
    return statistics.median(times), max(times)


def main():
    with isolated() as home, ScriptedModel([], record=False) as model:
        with sync_playwright() as playwright:
            lab, browser = Lab(home), launch_browser(playwright)
            try:
                for privacy in ("secrets", "schema"):
                    ghost_text(lab, browser, model, privacy)
            finally:
                lab.close()
        off, on = cells(False), cells(True)
    figures = {"off, median": off[0], "on, median": on[0], "off, worst": off[1], "on, worst": on[1]}
    show("A cell that comes while the variables are being read", "ms", figures)
    print(f"  The median is {on[0] / off[0]:.2f} times that with completion off.")


if __name__ == "__main__":
    main()
