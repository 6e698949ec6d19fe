import { element, onClick, onSubmit } from "../dom";
import { Topology } from "../generated/life/v1/board_pb";
import type { BoardInit } from "../server/run";
import { CLASSICS } from "./classics";
import { showError } from "./notices";

/** Takes patterns that are typed, picked, pasted or dropped. The server does all the parsing. */
export class PatternPanel {
  private readonly text = element("pattern", HTMLTextAreaElement);

  constructor(private readonly onBoard: (board: BoardInit) => void) {
    onSubmit("pattern-form", () => this.runText(this.text.value));
    for (const [name, pattern] of Object.entries(CLASSICS)) {
      this.addClassic(name, () => this.runText(pattern));
    }
    this.addClassic("Random soup", () => this.runSoup());

    const picker = element("file", HTMLInputElement);
    onClick("open", () => picker.click());
    picker.addEventListener("change", () => {
      if (picker.files?.[0]) this.runFile(picker.files[0]);
      picker.value = "";
    });

    addEventListener("paste", ({ target, clipboardData }) => {
      const isInField = target instanceof Element && target.matches("textarea, aside input");
      if (!isInField) this.runTransfer(clipboardData);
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

  runText(pattern: string): void {
    this.text.value = pattern;
    this.onBoard({ cells: { case: "pattern", value: pattern } });
  }

  /** As bytes, since a file may be gzip, or text in any encoding. */
  private runFile(file: File): void {
    file.arrayBuffer().then((bytes) => {
      this.text.value = "";
      this.onBoard({ cells: { case: "file", value: new Uint8Array(bytes) } });
    }, showError);
  }

  private runSoup(): void {
    const [seed] = crypto.getRandomValues(new BigUint64Array(1));
    this.text.value = "";
    this.onBoard({
      cells: { case: "soup", value: { width: 160, height: 110, seed, density: 0.35 } },
      topology: Topology.INFINITE,
    });
  }

  private runTransfer(transfer: DataTransfer | null): void {
    const [file, text] = [transfer?.files[0], transfer?.getData("text/plain")];
    if (file) this.runFile(file);
    else if (text) this.runText(text);
  }

  private addClassic(name: string, onclick: () => void): void {
    const button = document.createElement("button");
    element("classics").append(
      Object.assign(button, { type: "button", textContent: name, onclick }),
    );
  }
}
