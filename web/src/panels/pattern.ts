import { chip, element, isField, onClick, onSubmit, setShown } from "../dom";
import { hasSize, type Recipe } from "../recipe";
import { CLASSICS } from "./classics";
import { showError } from "./notices";

interface PatternActions {
  /** Says whether the server accepted the board. */
  run: (recipe: Recipe, file?: Uint8Array) => Promise<boolean>;
  /** Offers a classic to the place tool, and says whether that took it. */
  offer: (pattern: string) => boolean;
}

/** Takes patterns that are typed, picked, pasted or dropped. The server does all the parsing. */
export class PatternPanel {
  private readonly text = element("pattern", HTMLTextAreaElement);
  private readonly rule = element("rule", HTMLInputElement);
  private readonly topology = element("topology", HTMLSelectElement);
  private readonly size = element("size", HTMLInputElement);
  /** The text of the last pattern that ran, which is whole and so not to be added to. */
  private lastRun = "";

  constructor(private readonly actions: PatternActions) {
    onSubmit("pattern-form", () => void this.run({ pattern: this.text.value }));
    this.topology.addEventListener("change", () => this.showSize());
    const classics = Object.entries(CLASSICS).map(([name, pattern]) =>
      chip(name, () =>
        actions.offer(pattern) ? this.showText(pattern) : void this.run({ pattern }),
      ),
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

  /** Fills in the fields from the page's address. */
  show({ pattern = "", rule = "", topology = "", size }: Recipe): void {
    [this.rule.value, this.topology.value, this.size.value] = [
      rule,
      topology,
      size ?? this.size.value,
    ];
    this.showText(pattern);
    this.showSize();
  }

  private bindTransfers(): void {
    this.text.addEventListener("paste", () => {
      const { value, selectionStart } = this.text;
      const isWhole = value === this.lastRun || value.trimEnd().endsWith("!");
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

  private showSize(): void {
    setShown("size-label", hasSize(this.topology.value));
  }

  private showText(pattern: string): void {
    this.text.value = this.lastRun = pattern;
  }

  /** The box changes only once the server has accepted the board, and only if nobody has typed since. */
  private async run(cells: Recipe, file?: Uint8Array): Promise<void> {
    const [topology, before] = [this.topology.value, this.text.value];
    const size = hasSize(topology) ? this.size.value : undefined;
    const isAccepted = await this.actions.run(
      { ...cells, rule: this.rule.value.trim(), topology, size },
      file,
    );
    if (isAccepted && this.text.value === before) this.showText(cells.pattern ?? "");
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
