import { element, onSubmit, setText } from "../dom";
import { readLink, writeLink } from "../link";
import type { Caller } from "../server/caller";
import { connect, type Connection, diagnose, serverUrl } from "../server/connection";
import { Retrier, type Trouble } from "../server/retry";
import { showError, showStale, showStatus } from "./notices";

/** Where the page came from, perhaps under a proxy's path. */
const OWN_SERVER = serverUrl(new URL(".", location.href).href);

/** The choice of server and token, and the state of the connection. */
export class ServerPanel {
  connection: Connection;
  caller?: Caller;
  private readonly address = element("address", HTMLInputElement);
  private readonly token = element("token", HTMLInputElement);
  private greeting = new AbortController();
  private trouble?: Trouble;
  private hasToken = false;

  /** `onChange` gets a promise that the server has said who the caller is. */
  constructor(private readonly onChange: (isAccepted: Promise<boolean>) => void) {
    this.address.value = readLink("server") ?? OWN_SERVER;
    this.connection = connect(serverUrl(this.address.value), "");
    onSubmit("server-form", () => this.use(this.token.value.trim()));
  }

  /** A link may have chosen the address, so it gets no token until the user presses Connect. */
  start(): void {
    this.use("");
  }

  readonly showConnection = (trouble?: Trouble): void => {
    const before = this.trouble;
    this.trouble = trouble;
    showStale("offline", trouble !== undefined);
    setText("token-advice", trouble?.kind === "token" ? this.tokenAdvice() : "");
    if (!trouble) {
      const name = this.caller?.caller;
      showStatus(name && name !== "anonymous" ? `Connected as ${name}` : "Connected", "connected");
    } else if (trouble.kind === "busy") {
      showStatus("Waiting", "trouble", `Trying again: ${trouble.message}`);
    } else if (trouble.kind === "token") {
      showStatus("Needs a token", "trouble");
      element("server", HTMLDetailsElement).open = true;
      this.token.focus();
    } else if (before?.kind === "unreachable") {
      this.trouble = before;
    } else {
      showStatus("Disconnected", "trouble");
      void diagnose(this.connection.address).then((advice) => {
        if (this.trouble === trouble) showStatus("Disconnected", "trouble", advice);
      });
    }
  };

  private tokenAdvice(): string {
    return this.hasToken
      ? "The server does not accept this token. Check it, and press Connect."
      : "This server needs a token. Enter yours, and press Connect.";
  }

  private use(token: string): void {
    const address = serverUrl(this.address.value);
    writeLink("server", address === OWN_SERVER ? undefined : address);
    this.greeting.abort();
    const { signal } = (this.greeting = new AbortController());
    const connection = (this.connection = connect(address, token));
    [this.hasToken, this.trouble] = [token !== "", undefined];
    showStatus("Connecting", "connecting");
    const greet = async () => {
      const ask = () => connection.life.getServerInfo({}, { signal });
      this.caller = await new Retrier(this.showConnection).repeat(signal, ask);
      this.showConnection();
    };
    const refused = (error: unknown) => {
      if (signal.aborted) return false;
      if (!this.trouble) showStatus("Refused", "trouble");
      showError(error);
      return false;
    };
    this.onChange(greet().then(() => true, refused));
  }
}
