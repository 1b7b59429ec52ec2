// What the kernel sends. The other side is in kernel/sidebar/, and in views/: chat.py, cards.py
// and ask_cards.py.

import type { ICodeCellMetadata, IOutput } from "@jupyterlab/nbformat";

export type Tone = "plain" | "quiet" | "busy" | "good" | "warning" | "bad";

export interface Card {
  name: string;
  label: string;
  tone: Tone;
  detail: string;
  gist: string;
  code: string;
  language: string;
  result: string;
  open: boolean;
}

export interface ChangedRows {
  columns: string[];
  rows: { mark: string; label: string; cells: string[]; was: (string | null)[] }[];
  note: string;
}

export interface Line {
  text: string;
  tone: Tone;
  subject: string;
  rows: ChangedRows | null;
}

type Direction = "undo" | "redo";

export type Item = { id: number; undone?: boolean } & (
  | { kind: "prompt"; text: string; ticket?: string }
  | { kind: "answer" | "reasoning"; text: string; streaming?: boolean }
  | {
      kind: "notice";
      text: string;
      level?: string;
      force?: Direction;
      turn?: string;
      stamp?: string;
    }
  | { kind: "undo"; text: string; label: string; direction: Direction; turn: string }
  | { kind: "footer" | "caller"; text: string }
  | { kind: "progress"; text: string; done: number; total: number | null }
  | ({ kind: "outcome" } & Line)
  | { kind: "changes"; lines: Line[] }
  | { kind: "output"; output: IOutput }
  | ({ kind: "tool" } & Card)
);

export type Change = { put: Item } | { drop: number } | { append: number; text: string };

export type Approval = {
  id: string;
  kind: "approval";
  card: Card;
  yes: string;
  no: string;
  wider: { scope: string; label: string; short: string; tip: string }[];
  wider_note: string;
  editable: string | null;
  yes_edited: string;
};
export type Question = {
  id: string;
  kind: "question";
  text: string;
  choices: string[];
  free: boolean;
};

export interface Board {
  name: string;
  title: string;
  rows: {
    text: string;
    status: string;
    detail: string;
    depth: number;
    actions: { label: string; tool: string; arguments: object; between_turns: boolean }[];
  }[];
}

export interface Thread {
  id: number;
  channel: string;
  size: number;
  messages: {
    id: number;
    author: string;
    text: string;
    time: number;
    reactions: Record<string, string[]>;
  }[];
}

export interface State {
  version: number;
  conversation: string;
  working: boolean;
  spent: string;
  /** The outside agents that are connected. Null if the kernel is not shared. */
  sharedWith: string[] | null;
  undo: string | null;
  redo: string | null;
  model: string;
  mode: string;
  privacy: string;
  suggests: boolean;
  asks: (Approval | Question)[];
  boards: Board[];
  boardChanges: number;
}

export interface Page {
  revision: number;
  items: Item[];
  more: boolean;
}

/** Something for the kernel to do, which waits its turn behind cells. */
export interface Action {
  ticket: string;
  name: "ask" | "call" | "fix" | "reverse" | "connect";
  prompt?: string;
  [more: string]: unknown;
}

export interface ToolRow {
  name: string;
  family: string;
  level: string;
  description: string;
  state: string;
  reason: string;
  /** Null if it cannot be switched. */
  on: boolean | null;
}

export interface Settings {
  shared: boolean;
  suggester: string;
  values: Record<string, string | number | null>;
  price: { input: number; output: number } | null;
  rules: { name: string; text: string }[];
  modes: Record<string, string>;
  profiles: string[];
  grants: { id: number; text: string }[];
  providers: {
    name: string;
    title: string;
    models: string[];
    needsAddress: boolean;
    keyVariable: string;
  }[];
  model: { provider: string; name: string; address: string; ready: boolean; detail: string };
}

export type Status =
  | "no kernel"
  | "not Python"
  | "connecting"
  | "offline"
  | "asleep"
  | "missing"
  | "failed"
  | "dead"
  | "ready";

/** A cell as the notebook's file has it. */
export interface SavedCell {
  index: number;
  source: string;
}

/** How a cell stands in the tab that holds it. The kernel's own notes lack the optional parts. */
export interface Note {
  path: string;
  /** Null if the person has deleted it. */
  source: string | null;
  metadata: Partial<ICodeCellMetadata>;
  count: number | null;
  running?: boolean;
  edited?: boolean;
  saved?: SavedCell;
  index?: number;
  /** The ids of the nearest cells above it, the nearest first. */
  above?: string[];
}

export interface RunEnd {
  count: number | null;
  /** The text of a cell to add below. */
  proposal?: string | null;
}

export interface Run {
  request: string;
  outputs: object[];
  end: RunEnd | null;
}

export interface Copy {
  id: string;
  note: Note;
  run: Run | null;
}
