// The model, when the agent asks, what it may see, and what it may spend.

import { box, button, element, field, fill, input, select } from "./dom.js";
import { ModelForm } from "./model-form.js";
import { RemotePage } from "./remote-page.js";

/** @import { Chat } from "./chat.js" */
/** @import { Settings } from "./types" */

const PRIVACY = {
  secrets: "Keys and passwords are kept from the model.",
  schema:
    "The model gets names, types and counts, but no values. Turning this on starts a new conversation.",
  off: "Nothing is kept from the model.",
};
const CAPS = {
  max_turn_cost: "US dollars a turn",
  max_session_cost: "US dollars a conversation",
  max_turn_tokens: "Tokens a turn",
  max_session_tokens: "Tokens a conversation",
  max_steps: "Steps a turn",
};

/** @extends {RemotePage<Settings>} */
export class SettingsPage extends RemotePage {
  #save = element("input", { type: "checkbox" });
  #model = element("div");
  #rest = element("div");
  #priceFields = element("div");
  #shownPrice = "";
  #form;

  /**
   * @param {Chat} chat
   * @param {() => void} showChat
   */
  constructor(chat, showChat) {
    super(chat, "settings");
    this.#form = new ModelForm(chat, showChat, showChat);
  }

  /** @param {Settings} settings */
  draw(settings) {
    if (!this.#model.isConnected)
      fill(this.body, element("h3", {}, "Model"), this.#model, this.#form.node, this.#rest);
    fill(this.#model, box(settings.model.ready ? "hint" : "warning", settings.model.detail));
    this.#form.show(settings);
    const focused = /** @type {HTMLInputElement | null} */ (this.#rest.querySelector(":focus"));
    const { values, modes, profiles, grants, rules } = settings;
    fill(
      this.#rest,
      element("h3", {}, "Permissions and privacy"),
      this.#choice("Mode", "permission_mode", modes, values),
      this.#choice("Privacy", "privacy", PRIVACY, values),
      this.#choice(
        "Profile",
        "profile",
        Object.fromEntries(profiles.map((name) => [name, ""])),
        values,
      ),
      ...grants.map(({ id, text }) =>
        box(
          "row",
          box("hint", `Allowed: ${text}`),
          button("Revoke", () => this.change("revoke", { id })),
        ),
      ),
      ...rules.map(({ name, text }) =>
        box(
          "row",
          box("hint", `${name}: ${text}`),
          Object.assign(
            button("Remove", () =>
              this.change("remove_rule", { name, text, save: this.#save.checked }),
            ),
            { ariaLabel: `Remove ${name}: ${text}` },
          ),
        ),
      ),
      ...this.#completion(settings),
      element("h3", {}, "Outside agents"),
      element(
        "label",
        { className: "seshat-check" },
        element("input", {
          type: "checkbox",
          name: "shared",
          checked: settings.shared,
          onchange: () => this.change("share", { on: !settings.shared }),
        }),
        "Share this kernel with my agents",
      ),
      box("hint", "Add “seshat mcp” to the MCP servers of Claude Code, Codex or another agent."),
      element("h3", {}, "Caps"),
      ...Object.entries(CAPS).map(([name, label]) =>
        field(
          label,
          this.#setting(
            name,
            input({ value: values[name] ?? "", placeholder: "No cap", inputMode: "decimal" }),
          ),
        ),
      ),
      settings.model.provider !== "local" && this.#price(settings),
      element(
        "label",
        { className: "seshat-check" },
        this.#save,
        "Remember my next changes on this computer",
      ),
    );
    /** @type {HTMLElement | null} */ (
      focused?.name ? this.#rest.querySelector(`[name=${focused.name}]`) : null
    )?.focus();
  }

  /** @param {Settings} settings */
  #completion({ values, suggester }) {
    const [name, checked] = ["inline_completion", !!values.inline_completion];
    const onchange = () =>
      this.change("configure", { name, value: String(!checked), save: this.#save.checked });
    const model = input({ value: values.completion_model ?? "", placeholder: "provider:name" });
    return [
      element("h3", {}, "Inline completion"),
      element(
        "label",
        { className: "seshat-check" },
        element("input", { type: "checkbox", name, checked, onchange }),
        "Suggest code as I type",
      ),
      field("Completion model", this.#setting("completion_model", model), suggester),
    ];
  }

  /** @param {Settings} settings */
  #price({ price, model }) {
    // Kept while it is the same model's, so that redrawing loses no half-entered price.
    const shown = JSON.stringify([price, model.provider, model.name]);
    if (shown === this.#shownPrice) return this.#priceFields;
    this.#shownPrice = shown;
    const [given, taken] = /** @type {const} */ (["input", "output"]).map((name) =>
      input({ name, value: price?.[name] ?? "", inputMode: "decimal" }),
    );
    const send = () => {
      if (given.value.trim() && taken.value.trim())
        void this.change("price", {
          input: given.value,
          output: taken.value,
          save: this.#save.checked,
        });
    };
    for (const control of [given, taken]) control.addEventListener("change", send);
    return fill(
      this.#priceFields,
      element("h3", {}, "Price"),
      box(
        "hint",
        `A cap in dollars needs the price of ${model.name}. If it is unknown, give both.`,
      ),
      field("US dollars a million input tokens", given),
      field("US dollars a million output tokens", taken),
    );
  }

  /**
   * @param {string} label
   * @param {string} name
   * @param {Record<string, string>} meanings
   * @param {Settings["values"]} values
   */
  #choice(label, name, meanings, values) {
    const value = String(values[name]);
    const control = select(
      Object.keys(meanings).map((key) => [key, key]),
      value,
    );
    return field(label, this.#setting(name, control), meanings[value]);
  }

  /**
   * @param {string} name
   * @param {HTMLInputElement | HTMLSelectElement} control
   */
  #setting(name, control) {
    control.name = name;
    control.addEventListener("change", () => {
      void this.change("configure", {
        name,
        value: control.value.trim() || "none",
        save: this.#save.checked,
      });
    });
    return control;
  }
}
