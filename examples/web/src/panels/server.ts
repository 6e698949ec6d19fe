import { element, onSubmit } from "../dom";
import { readLink, writeLink } from "../link";
import { connect, type Connection } from "../server/connection";

const DEFAULT_ADDRESS = "http://127.0.0.1:50051";

/** Returns the first connection; later ones go to `onChange`. */
export function bindServerPanel(onChange: (connection: Connection) => void): Connection {
  const address = element("address", HTMLInputElement);
  const token = element("token", HTMLInputElement);
  address.value = readLink("server") ?? DEFAULT_ADDRESS;
  onSubmit("server-form", () => {
    writeLink("server", address.value);
    onChange(connect(address.value, token.value.trim()));
  });
  // A link chose this address, so it gets no token until the user presses Connect.
  return connect(address.value, "");
}
