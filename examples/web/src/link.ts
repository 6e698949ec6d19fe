// The page's address holds the server and the session, so that it can be passed on.
// The token is never in it.

type Setting = "server" | "session";

export function readLink(setting: Setting): string | null {
  return new URL(location.href).searchParams.get(setting);
}

export function writeLink(setting: Setting, value?: string): void {
  const url = new URL(location.href);
  if (value) url.searchParams.set(setting, value);
  else url.searchParams.delete(setting);
  history.replaceState(null, "", url);
}
