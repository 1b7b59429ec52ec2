// ipywidgets marks its widgets as dead after a restart, but not after a shutdown or a change of kernel.

const OURS = ".jp-OutputArea-child:has(.seshat-fallback) + * .jupyter-widgets";

/** @param {import("@jupyterlab/notebook").NotebookPanel} panel */
export function markDeadPanels({ content, sessionContext }) {
  const mark = () => {
    for (const cell of content.widgets) {
      // A cell that is scrolled out of view may not hold its outputs.
      const { node } = /** @type {any} */ (cell).outputArea ?? cell;
      for (const widget of node.querySelectorAll(OURS))
        widget.classList.add("jupyter-widgets-disconnected");
    }
  };
  sessionContext.kernelChanged.connect((_, { oldValue, newValue }) => {
    if (oldValue && oldValue.id !== newValue?.id) mark();
  }, content);
  sessionContext.statusChanged.connect((_, status) => {
    if (status === "dead" || status === "autorestarting") mark();
  }, content);
}
