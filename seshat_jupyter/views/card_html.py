"""Draws cards as HTML for a cell, each with the plain text that a terminal prints."""

import html
import textwrap
from collections.abc import Sequence

from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.views.cards import SHOWN_CHARACTERS, Card, Line, Meter, Tone
from seshat_jupyter.views.html import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    LINE,
    RED,
    SMALL,
    TINT,
    Bundle,
    block,
    bundle,
    coloured,
    escape,
    highlight,
    note,
    prose,
    visible,
)
from seshat_jupyter.views.row_html import draw_rows

_COLOURS: dict[Tone, str] = {
    "plain": "inherit",
    "quiet": GREY,
    "busy": BLUE,
    "good": GREEN,
    "warning": AMBER,
    "bad": RED,
}


def draw_card(card: Card) -> Bundle:
    colour = _COLOURS[card.tone]
    facts = "".join(f" · {fact}" for fact in (card.detail, "" if card.open else card.gist) if fact)
    sections = [highlight(card.code, card.language)] if card.code else []
    sections += [html.escape(card.result)] if card.result else []
    markup = (
        f'<details{" open" if card.open else ""} class="seshat-card" style="border:{LINE};'
        f'border-left:3px solid {colour};border-radius:4px;background-color:{TINT};margin:2px 0">'
        f'<summary style="cursor:pointer;padding:3px 10px;line-height:1.6;{SMALL}">'
        f"<b>{escape(card.name)}</b> {coloured(card.label, colour)}{coloured(facts, GREY)}"
        f"</summary>{''.join(block(section, f'border-top:{LINE}') for section in sections)}"
        "</details>"
    )
    heading = f"[{card.name}: {card.label}{', ' + card.detail if card.detail else ''}]"
    plain = [heading, textwrap.indent(card.code, "    "), visible(card.result)]
    return bundle(markup, "\n".join(filter(None, plain)))


def draw_ask(asked: ApprovalRequest | Question) -> Bundle:
    from seshat_jupyter.views.ask_cards import approval_card, question_card

    if isinstance(asked, ApprovalRequest):
        return draw_card(approval_card(asked).card)
    text = question_card(asked).text
    return bundle(f'<div style="white-space:pre-wrap;line-height:1.5">{escape(text)}</div>', text)


def draw_outcome(line: Line) -> Bundle:
    if line.tone == "quiet":
        return note(line.text)
    style = f"padding:0;color:{_COLOURS[line.tone]}"
    return bundle(block(html.escape(line.text), style), visible(line.text))


def draw_changes(lines: Sequence[Line]) -> Bundle:
    def row(line: Line) -> str:
        if line.tone != "plain":
            return f'<div style="color:{_COLOURS[line.tone]}"><b>{prose(str(line))}</b></div>'
        subject = f"<b>{escape(line.subject)}</b>: " if line.subject else ""
        if line.rows is None:
            return f"<div>{subject}{escape(line.text)}</div>"
        summary = f'<summary style="cursor:pointer">{subject}{escape(line.text)}</summary>'
        return f"<details>{summary}{draw_rows(line.rows)}</details>"

    edge = AMBER if any(line.tone == "warning" for line in lines) else GREY
    markup = (
        f'<div class="seshat-changes" style="border-left:3px solid {edge};padding:2px 10px;'
        f'margin:2px 0;line-height:1.5;{SMALL}">{"".join(map(row, lines))}</div>'
    )
    return bundle(markup, visible("\n".join(map(str, lines))))


def draw_reasoning(text: str) -> Bundle:
    shown = escape(clip(text, SHOWN_CHARACTERS))
    return bundle(
        f'<details style="color:{GREY};{SMALL}"><summary style="cursor:pointer">Reasoning'
        f'</summary><div style="white-space:pre-wrap">{shown}</div></details>',
        f"[Reasoning: {shorten(text, 200)}]",
    )


def draw_meter(meter: Meter) -> Bundle:
    if not meter.total:
        return note(meter.text)
    bar = f'<progress value="{meter.done:d}" max="{meter.total:d}"></progress>'
    return bundle(f'<div style="color:{GREY};{SMALL}">{bar} {escape(meter.text)}</div>', meter.text)
