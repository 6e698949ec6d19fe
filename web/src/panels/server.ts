import type { Client, Trouble } from "lifestream";
import { readServer, writeServer } from "../address";
import { element, onSubmit, setText } from "../dom";
import type { Caller } from "../server/caller";
import { connectTo } from "../server/connection";
import { diagnose, serverUrl } from "../server/diagnose";
import { explainWait } from "../server/errors";
import { showError, showStale, showStatus } from "./notices";

/** Where the page came from, perhaps under a proxy's path. */
const OWN_SERVER = serverUrl(new URL(".", location.href).href);

/** Short waits that follow one another are shown as one, so that the notice does not flicker. */
const LINGER_MS = 2000;

const NO_UPGRADE =
  "The server answers, but its WebSockets do not get through. If it is behind a proxy, that must pass on the Upgrade header.";

/** The choice of server and token, and the state of the connection. */
export class ServerPanel {
  connection: Client;
  caller?: Caller;
  private readonly address = element("address", HTMLInputElement);
  private readonly token = element("token", HTMLInputElement);
  private greeting = new AbortController();
  private isGreeted = false;
  private shown?: Trouble;
  private linger?: number;

  /** `onChange` gets a promise that the server has said who the caller is. */
  constructor(private readonly onChange: (isAccepted: Promise<boolean>) => void) {
    this.address.value = readServer() ?? OWN_SERVER;
    this.connection = this.connect();
    onSubmit("server-form", () => this.use(this.token.value.trim()));
  }

  /** A link may have chosen the address, so it gets no token until the user presses Connect. */
  start(): void {
    this.use("");
  }

  writeAddress(): void {
    const { address } = this.connection;
    writeServer(address === OWN_SERVER ? undefined : address);
  }

  askForToken(): void {
    element("server", HTMLDetailsElement).open = true;
    this.token.focus();
  }

  private connect(): Client {
    const connection = connectTo(serverUrl(this.address.value));
    connection.addEventListener("trouble", () => {
      if (connection !== this.connection) return;
      clearTimeout(this.linger);
      if (connection.trouble || this.shown?.kind !== "busy") this.showTrouble();
      else this.linger = window.setTimeout(() => this.showTrouble(), LINGER_MS);
    });
    return connection;
  }

  private showTrouble(): void {
    const [{ trouble, address, token }, before] = [this.connection, this.shown?.kind];
    const kind = trouble?.kind;
    this.shown = trouble;
    showStale("offline", kind !== undefined && kind !== "busy");
    const advice = token
      ? "The server does not accept this token. Check it, and press Connect."
      : "This server needs a token. Enter yours, and press Connect.";
    setText("token-advice", kind === "token" ? advice : "");
    if (kind === "busy")
      showStatus("Waiting", "trouble", trouble?.error && explainWait(trouble.error));
    else if (kind === "no-upgrade") showStatus("Blocked", "trouble", NO_UPGRADE);
    else if (kind === "unavailable")
      showStatus(
        "Unavailable",
        "trouble",
        "The server cannot run this board just now. Trying again.",
      );
    else if (kind === "silent")
      showStatus("Not answering", "trouble", "The server does not answer. Waiting for it.");
    else if (!kind && !this.isGreeted) showStatus("Connecting", "connecting");
    else if (!kind) {
      const name = this.caller?.caller;
      showStatus(name && name !== "anonymous" ? `Connected as ${name}` : "Connected", "connected");
    } else if (kind === before) return;
    else if (kind === "token") {
      showStatus("Needs a token", "trouble");
      this.askForToken();
    } else {
      showStatus("Disconnected", "trouble");
      void diagnose(address).then((advice) => {
        if (this.shown?.kind === kind && address === this.connection.address)
          showStatus("Disconnected", "trouble", advice);
      });
    }
  }

  private use(token: string): void {
    if (serverUrl(this.address.value) !== this.connection.address) this.connection = this.connect();
    this.writeAddress();
    this.greeting.abort();
    const [{ signal }, { connection }] = [(this.greeting = new AbortController()), this];
    [this.isGreeted, this.shown] = [false, undefined];
    connection.setToken(token);
    this.showTrouble();
    const greet = async () => {
      [this.caller, this.isGreeted] = [await connection.info({ signal }), true];
      this.showTrouble();
      return true;
    };
    const refused = (error: unknown) => {
      if (signal.aborted) return false;
      showStatus("Refused", "trouble");
      showError(error);
      return false;
    };
    this.onChange(greet().catch(refused));
  }
}
