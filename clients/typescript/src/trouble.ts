// Which failures a later attempt may get past.

import { Code } from "@connectrpc/connect";
import { LifestreamError, UpgradeError } from "./errors.js";

/** The worst comes first. */
export const TROUBLES = [
  "token",
  "unreachable",
  "silent",
  "unavailable",
  "no-upgrade",
  "busy",
] as const;

/** Why calls are not getting through. */
export interface Trouble {
  kind: (typeof TROUBLES)[number];
  error?: LifestreamError;
}

/** A proxy may report a dead server as any of these. */
const CUTS = [Code.Unavailable, Code.Unknown, Code.Internal, Code.DeadlineExceeded];

function kindOf(error: LifestreamError): Trouble["kind"] | undefined {
  const { code, reason, retrySeconds, message } = error;
  if (error instanceof UpgradeError) return "no-upgrade";
  if (code === Code.Unauthenticated) return "token";
  if (retrySeconds !== undefined) return code === Code.Unavailable ? "unavailable" : "busy";
  // A proxy that refuses the request itself will do so again.
  if (/^HTTP 4(00|13)/.test(message)) return undefined;
  const isCut = reason ? reason === "READER_STALLED" : CUTS.includes(code);
  return isCut ? "unreachable" : undefined;
}

export function troubleOf(error: unknown): Required<Trouble> | undefined {
  if (!(error instanceof LifestreamError)) return undefined;
  const kind = kindOf(error);
  return kind && { kind, error };
}
