// Says what stands between the person and the agent, and what to do about it.

import { box, button, element, prose } from "./dom.js";

/** @import { Chat } from "./chat.js" */

/**
 * @param {Chat} chat
 * @returns {import("./dom.js").Child[]}
 */
export function bannerOf(chat) {
  const { link, notice, state } = chat;
  const retry = () =>
    box(
      "row",
      button("Try again", () => link.attach()),
    );
  const waiting =
    link.kernel?.status === "busy"
      ? "Waiting for the kernel, which is busy…"
      : "Connecting to the kernel…";
  switch (link.status) {
    case "no kernel":
      return ["This notebook has no kernel. Choose a Python kernel for it."];
    case "not Python":
      return ["Seshat works in Python kernels, and this notebook has another kind."];
    case "dead":
      return ["The kernel has stopped. Restart it to go on."];
    case "offline":
      return ["The connection to the kernel is lost. Trying again…"];
    case "missing":
      return [
        "This kernel's Python does not have seshat-jupyter. Install it there, as by running this in a cell:",
        element("pre", { className: "seshat-code" }, "%pip install seshat-jupyter"),
        retry(),
      ];
    case "failed":
      return [`Seshat could not be loaded. ${link.problem}`, retry()];
    default:
      if (notice)
        return [
          ...prose(notice),
          box(
            "row",
            button("Dismiss", () => (state ? chat.tell("") : [chat.tell(""), link.attach()])),
          ),
        ];
      return state ? [] : [waiting];
  }
}
