import { ConnectError } from "@connectrpc/connect";
import { element, onClick, setText } from "../dom";

export function bindNotices(): void {
  setText("origin-flag", `--allow-origin ${location.origin}`);
  onClick("dismiss", hideError);
}

export function showConnection(isConnected: boolean): void {
  setText("status", isConnected ? "Connected" : "Disconnected");
  element("status").dataset.state = isConnected ? "connected" : "disconnected";
  element("offline").hidden = isConnected;
}

export function showError(error: unknown): void {
  element("error").hidden = false;
  setText("error-text", ConnectError.from(error).rawMessage);
}

export function hideError(): void {
  element("error").hidden = true;
  setText("error-text", "");
}
