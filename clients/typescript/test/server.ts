// A real server for tests, the web page's too. LIFESTREAM_BINARY names the program.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export class Server {
  address = "127.0.0.1:0";
  private readonly folder = mkdtempSync(join(tmpdir(), "lifestream-"));
  private readonly flags: string[] = ["--store", "store", "--cache", "cache"];
  private process?: ChildProcess;

  constructor({
    token,
    callers,
    flags = [],
  }: {
    token?: string;
    callers?: string;
    flags?: string[];
  }) {
    this.flags.push(...flags);
    if (callers) {
      writeFileSync(join(this.folder, "callers"), callers);
      this.flags.push("--callers", "callers");
    }
    if (token) {
      writeFileSync(join(this.folder, "tokens"), token);
      this.flags.push("--token-file", "tokens");
    }
  }

  /** Starts it, on the port that it had before if it had one. */
  async start(): Promise<void> {
    const binary = process.env.LIFESTREAM_BINARY;
    if (!binary) throw new Error("set LIFESTREAM_BINARY to the server's absolute path");
    const child = spawn(binary, ["serve", "--listen", this.address, ...this.flags], {
      cwd: this.folder,
    });
    this.process = child;
    this.address = await new Promise((resolve, reject) => {
      let log = "";
      child.stderr.on("data", (chunk) => {
        log += String(chunk);
        const found = /listening.*address=(\S+)\s/.exec(log);
        if (found?.[1]) resolve(found[1]);
      });
      child.on("error", reject).on("close", () => reject(new Error(`the server ended: ${log}`)));
    });
  }

  /** Runs a client command against it, and gives what that prints. */
  command(...words: string[]): string {
    return execFileSync(process.env.LIFESTREAM_BINARY ?? "", [...words, "--server", this.address], {
      encoding: "utf8",
      stdio: "pipe",
    });
  }

  signal(name: NodeJS.Signals): void {
    this.process?.kill(name);
  }

  async kill(): Promise<void> {
    if (this.process?.kill("SIGKILL")) await once(this.process, "close");
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }
}
