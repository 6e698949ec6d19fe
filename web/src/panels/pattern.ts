import { chip, element, isField, onClick, onSubmit, setShown } from "../dom";
import { hasSize, type Recipe, type Setup } from "../model/recipe";
import { tableName } from "../model/tables";
import { CLASSICS, RELATIVES } from "./classics";
import { showError } from "./notices";

interface PatternActions {
  /** Says whether the server accepted the board. */
  run: (recipe: Recipe, file?: Uint8Array) => Promise<boolean>;
  /** Gives the board on screen another rule or other edges. */
  reshape: (setup: Setup) => Promise<boolean>;
  /** Gives the board on screen the rule in this text of a `.rule` file. */
  openTable: (ruleFile: string) => Promise<boolean>;
  /** While that is so, a classic is only put into the box. */
  isPlacing: () => boolean;
}

/**
 * Takes patterns that are typed, picked, pasted or dropped. The server does all the parsing.
 * Rule and Edges hold only what the user has put there. Fires `change` when the box's text does.
 */
export class PatternPanel extends EventTarget {
  private readonly text = element("pattern", HTMLTextAreaElement);
  private readonly rule = element("rule", HTMLInputElement);
  private readonly topology = element("topology", HTMLSelectElement);
  private readonly size = element("size", HTMLInputElement);
  /** What the box last ran or was given. Its text is whole, and so not to be added to. */
  private shown: Recipe = {};

  constructor(private readonly actions: PatternActions) {
    super();
    onSubmit("pattern-form", () => {
      const pattern = this.text.value;
      void this.run(pattern === this.shown.pattern ? this.shown : { pattern });
    });
    this.text.addEventListener("input", () => this.dispatchEvent(new Event("change")));
    for (const field of [this.rule, this.topology, this.size]) {
      field.addEventListener("change", () => this.reshape());
      // Enter would also run the box's pattern, in place of the board on screen.
      field.addEventListener("keydown", (event) => {
        if ((event as KeyboardEvent).key !== "Enter") return;
        event.preventDefault();
        field.blur();
      });
    }
    // An earlier board comes back with its own rule and edges.
    addEventListener("popstate", () => {
      this.rule.value = this.topology.value = "";
      setShown("size-label", false);
    });
    const classics = Object.entries({ ...CLASSICS, ...RELATIVES }).map(([name, pattern]) =>
      chip(name, () => {
        if (actions.isPlacing()) return this.show({ pattern });
        if (name in RELATIVES) this.rule.value = "";
        void this.run({ pattern });
      }),
    );
    const soup = () => void this.run({ soup: String(crypto.getRandomValues(new Uint32Array(1))) });
    element("classics").append(
      ...classics,
      chip("Random soup", soup),
      chip("Empty", () => void this.run({})),
    );

    const picker = element("file", HTMLInputElement);
    onClick("open", () => picker.click());
    picker.addEventListener("change", () => {
      if (picker.files?.[0]) this.runFile(picker.files[0]);
      picker.value = "";
    });
    this.bindTransfers();
  }

  get pattern(): string {
    return this.text.value;
  }

  /** Puts a pattern into the box. Its own rule and edges go with it, until the text is changed. */
  show(recipe: Recipe): void {
    [this.text.value, this.shown] = [recipe.pattern ?? "", recipe];
    this.dispatchEvent(new Event("change"));
  }

  /** Only the fields that are filled in. */
  private get setup(): Setup {
    const [rule, topology] = [this.rule.value.trim(), this.topology.value];
    const size = hasSize(topology) ? this.size.value : undefined;
    return { ...(rule && { rule }), ...(topology && { topology, size }) };
  }

  private reshape(): void {
    const { setup } = this;
    setShown("size-label", hasSize(setup.topology));
    if (setup.size !== undefined && !this.size.reportValidity()) return;
    if (setup.rule ?? setup.topology) void this.actions.reshape(setup);
  }

  private bindTransfers(): void {
    this.text.addEventListener("paste", () => {
      const { value, selectionStart } = this.text;
      const isWhole = value === this.shown.pattern || value.trimEnd().endsWith("!");
      if (isWhole && selectionStart >= value.trimEnd().length) this.text.select();
    });
    addEventListener("paste", ({ target, clipboardData }) => {
      if (!isField(target)) this.runTransfer(clipboardData);
    });
    addEventListener("dragover", (event) => {
      event.preventDefault();
      document.body.classList.add("dropping");
    });
    addEventListener("dragleave", () => document.body.classList.remove("dropping"));
    addEventListener("drop", (event) => {
      event.preventDefault();
      document.body.classList.remove("dropping");
      this.runTransfer(event.dataTransfer);
    });
  }

  /** The box changes only once the server has accepted the board, and only if nobody has typed since. */
  private async run(cells: Recipe, file?: Uint8Array): Promise<void> {
    const [before, { setup }] = [this.text.value, this];
    const text = cells.pattern ?? new TextDecoder().decode(file);
    if (tableName(text)) return this.openTable(text);
    const ruleFile = setup.rule ? undefined : cells.ruleFile;
    const isAccepted = await this.actions.run({ ...cells, ...setup, ruleFile }, file);
    if (isAccepted && this.text.value === before) this.show(cells);
  }

  private async openTable(ruleFile: string): Promise<void> {
    if (await this.actions.openTable(ruleFile)) this.rule.value = tableName(ruleFile) ?? "";
  }

  /** As bytes, since a file may be gzip, or text in any encoding. */
  private runFile(file: File): void {
    file.arrayBuffer().then((bytes) => this.run({}, new Uint8Array(bytes)), showError);
  }

  private runTransfer(transfer: DataTransfer | null): void {
    const [file, pattern] = [transfer?.files[0], transfer?.getData("text/plain")];
    if (element("pattern-form").hidden) return;
    if (file) this.runFile(file);
    else if (pattern) void this.run({ pattern });
  }
}
