// How to say the server's errors to a person.

import { Code, LifestreamError } from "lifestream";

const TOO_LARGE = "That is more than this server allows.";
const SERVER_FAULT = "The server could not do that. The fault is not yours.";

/** By the name of the limit that was passed. */
const LIMITS: Record<string, string> = {
  "--max-request-bytes": "That is too large to send to this server.",
  "--max-board-bytes": "The board needs more memory than this server gives to one.",
  "--max-session-bytes": "The board needs more memory than this server gives to a session.",
  "--max-sessions": "This server has no room for another session.",
  max_sessions: "You have as many sessions as this server allows you.",
  max_memory_bytes: "The board needs more memory than this server allows you.",
  max_generations_per_second: "That is faster than this server allows you to run a session.",
};

const SENTENCES: Partial<Record<Code, string>> = {
  [Code.ResourceExhausted]: TOO_LARGE,
  [Code.NotFound]: "The session is no longer there.",
  [Code.AlreadyExists]: "There is a session of that name already. Choose another.",
  [Code.FailedPrecondition]: "Someone has started the session again. Pause it to step.",
  [Code.PermissionDenied]: "You are not allowed to do that here.",
  [Code.DeadlineExceeded]: "That takes longer than this server allows.",
  [Code.OutOfRange]: "That is beyond what the server can reach.",
  [Code.DataLoss]: "The server's copy of this session is damaged.",
};

/** Flags, fields and constants of the API, which mean nothing on the page. */
const JARGON = /--[a-z]|\b[a-z]+_[a-z_]+\b|\b[A-Z]+_[A-Z_]+\b/;

/** The server's words about a pattern, without those that are meant for programmers. */
export function plainly(message: string): string {
  const [first = "", ...advice] = message.replace(/^[a-z_.]+: /, "").split("; ");
  const text = [first, ...advice.filter((clause) => !JARGON.test(clause))].join("; ");
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?!]$/.test(text) ? "" : ".");
}

/** The rule may be a table that the server has no file for. */
export function isUnknownRule(error: unknown): boolean {
  return error instanceof LifestreamError && error.message.includes("no rule has this name");
}

export function explain(error: unknown): string {
  if (!(error instanceof LifestreamError))
    return error instanceof Error ? error.message : String(error);
  const { reason, field, metadata } = error;
  if (error.message === "HTTP 413")
    return "That is too large for the proxy in front of the server.";
  if (isUnknownRule(error))
    return `${plainly(error.message)} If it is a rule table, open its .rule file first.`;
  if (reason === "OFF_BOARD") return "Some live cells would fall off a board of that size.";
  if (field === "session_id" && error.code === Code.InvalidArgument)
    return "A session's name has only small letters, digits and hyphens.";
  if (error.code === Code.InvalidArgument) return plainly(error.message);
  return LIMITS[metadata.flag ?? ""] ?? SENTENCES[error.code] ?? SERVER_FAULT;
}

/** For a refusal that waiting cures. The words stay the same while the wait is short. */
export function explainWait({ retrySeconds: seconds = 0, metadata }: LifestreamError): string {
  const when =
    seconds <= 10
      ? "a few seconds"
      : seconds <= 90
        ? "about a minute"
        : `about ${Math.ceil(seconds / 60)} minutes`;
  const flag = metadata.flag ?? "";
  if (/edits|request_ids/.test(flag))
    return `You have drawn as much as this server allows for now. Your strokes are kept, and will land in ${when}.`;
  if (flag.includes("streams") && !flag.startsWith("--"))
    return "You have as many boards open as this server allows. This one starts when another closes.";
  return `The server is busy. Trying again in ${when}.`;
}
