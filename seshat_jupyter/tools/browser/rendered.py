"""A page as Chromium draws it, with its frames and shadow trees, and without what is hidden."""

import contextlib

from playwright.async_api import ElementHandle, Error, Frame

from seshat_jupyter.tools.browser.tabs import MAX_CHARACTERS

# It gives strings, and between them the numbers of frames. The HTML has no class and no sheet:
# what these did is written on each element, so that the reader of documents need not guess.
_READ = r"""(elements, [format, frames, most]) => {
  const out = [];
  const escaped = (text) =>
    text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;");
  const FRAMES = "iframe, frame";
  const TABLES = "table, [role=table], [role=grid], [role=treegrid]";
  const KEPT = /^(role|(col|row)span|start|reversed|type|value|aria-(label|col\w+|row\w+))$/;
  const children = (node) => {
    const assigned = node.assignedNodes?.({ flatten: true }) ?? [];
    return assigned.length ? assigned : (node.shadowRoot ?? node).childNodes;
  };
  const isUnseen = (element, style) => {
    if (style.display === "none") return true;
    // Text for screen readers and sort keys are also clipped, or moved off the page.
    const isPart = element.matches("td, th, tr, thead, caption, [role$=cell], [role$=header]");
    if (isPart || style.display === "contents" || element.querySelector(TABLES)) return false;
    if (style.opacity === "0" && element.closest(TABLES)) return true;
    if (style.position !== "absolute" || element.closest("th, [role=columnheader]")) return false;
    const box = element.getBoundingClientRect();
    const isClipped = style.overflow !== "visible" && Math.min(box.width, box.height) <= 1;
    return isClipped || parseFloat(style.left) < -999 || /^rect\(([01]px,? ?){4}/.test(style.clip);
  };
  // A sign or a unit may be drawn by the sheet.
  const drawn = (element, side) =>
    /^"([\d\p{Sc}%()+\u2212-]+) ?"$/u.exec(getComputedStyle(element, side).content)?.[1] ?? "";
  const write = (element, inCell) => {
    const style = getComputedStyle(element);
    if (element.matches("script, style, noscript, svg") || isUnseen(element, style)) return;
    if (element.matches(FRAMES)) return out.push(frames.indexOf(element));
    if (element.matches("input, select, textarea")) {
      const isText = !/password|checkbox|radio|file|image|range/.test(element.type);
      const chosen = element.selectedOptions && [...element.selectedOptions].map((o) => o.label);
      if (inCell && isText) out.push(`<div>${escaped(chosen?.join(", ") ?? element.value)}</div>`);
      return;
    }
    const isBody = element.matches("html, body, frameset");
    const tag = isBody ? "div" : element.localName.replace(/[^\w-]/g, "-");
    const attributes = [...element.attributes].filter(({ name }) => KEPT.test(name));
    let start = attributes.map(({ name, value }) => ` ${name}="${escaped(value)}"`).join("");
    if (typeof element.href === "string") start += ` href="${escaped(element.href)}"`;
    const isOwn = element.matches("td, th, tr, li, p, math *") || style.display === "inline";
    const look = [
      isOwn ? "" : `display:${/flex|grid/.test(style.display) ? "block" : style.display}`,
      /^(super|sub)$/.test(style.verticalAlign) ? `vertical-align:${style.verticalAlign}` : "",
    ].filter(Boolean);
    const isStruck = style.textDecorationLine.includes("line-through");
    const wrap = isStruck && style.display === "inline" && !element.matches("s, del, strike");
    out.push(`<${tag}${start}${look.length ? ` style="${look.join(";")}"` : ""}>`);
    if (element.matches("br, hr, img, wbr, col")) return;
    const within = inCell || element.matches("td, [role$=cell]");
    out.push((wrap ? "<del>" : "") + (within ? escaped(drawn(element, "::before")) : ""));
    const hasText = style.visibility === "visible" && parseFloat(style.fontSize) > 0;
    for (const child of children(element)) {
      if (child.nodeType === Node.ELEMENT_NODE) write(child, within);
      else if (child.nodeType === Node.TEXT_NODE && hasText) out.push(escaped(child.data));
    }
    out.push(`${within ? escaped(drawn(element, "::after")) : ""}${wrap ? "</del>" : ""}</${tag}>`);
  };
  const within = (element, query) =>
    element.matches(query) ? [element] : [...element.querySelectorAll(query)];
  const line = (link) => `${link.innerText.trim().replace(/\s+/g, " ")} <${link.href}>\n`;
  if (format === "rendered") {
    // Rows and cells mean nothing to a parser outside a table.
    const areParts = elements.every((one) => one.matches("thead, tbody, tfoot, tr, td, th"));
    out.push(areParts ? "<table>" : "");
    let last;
    for (const element of elements) {
      if (last?.contains(element)) continue;
      last = element;
      out.push(areParts ? "" : "<div>");
      write(element, false);
      out.push(areParts ? "" : "</div>");
    }
    out.push(areParts ? "</table>" : "");
  } else {
    for (const element of elements) {
      if (format === "html") out.push(`${element.outerHTML}\n`);
      else if (format === "text") out.push(`${element.innerText ?? element.textContent}\n`);
      else out.push(within(element, "a[href]").filter((a) => "innerText" in a).map(line).join(""));
      const shown = within(element, FRAMES).filter((frame) => frame.checkVisibility());
      if (format !== "html") out.push(...shown.map((frame) => frames.indexOf(frame)));
    }
  }
  const pieces = [""];
  for (const piece of out) {
    if (typeof piece === "number") pieces.push(piece, "");
    else if (most > 0) pieces[pieces.length - 1] += piece.slice(0, most);
    most -= piece.length ?? 0;
  }
  return pieces;
}"""
_DEEPEST_FRAME = 5


async def read(frame: Frame, selector: str, format: str, most: int = MAX_CHARACTERS) -> str | None:
    """Return up to `most` characters, from the first frame in which `selector` matches."""
    if await frame.locator(f"css={selector}").count() or selector == "body":
        return await _read(frame, selector, format, most, _DEEPEST_FRAME)
    for child in frame.child_frames:
        if (found := await read(child, selector, format, most)) is not None:
            return found
    return None


async def _read(frame: Frame, selector: str, format: str, most: int, depth: int) -> str:
    children: dict[Frame, ElementHandle] = {}
    for child in frame.child_frames if depth else ():
        with contextlib.suppress(Error):  # It may be gone by now.
            children[child] = await child.frame_element()
    # A page of frames has a frameset in place of its body.
    wanted = frame.locator("css=body, html > frameset" if selector == "body" else f"css={selector}")
    text = ""
    for piece in await wanted.evaluate_all(_READ, [format, list(children.values()), most]):
        if isinstance(piece, str):
            text += piece
        elif piece in range(len(children)) and len(text) < most:
            with contextlib.suppress(Error):
                inner = list(children)[piece]
                text += await _read(inner, "body", format, most - len(text), depth - 1)
    return text[:most]
