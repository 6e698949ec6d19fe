import { Code, ConnectError } from "@connectrpc/connect";
import { ErrorInfoSchema, RetryInfoSchema } from "./generated/google/rpc/error_details_pb.js";
import type { Refusal } from "./generated/life/v1/play_pb.js";

/** A call has failed. The server's docs list the codes and reasons. */
export class LifestreamError extends Error {
  override name = "LifestreamError";
  /** Set if the server says that waiting this long may help. */
  retrySeconds?: number;

  constructor(
    message: string,
    readonly code: Code,
    /** Such as `PARSE_ERROR`. The errors of a network or a proxy have none. */
    readonly reason?: string,
    readonly metadata: Partial<Record<"field" | "line" | "column" | "limit" | "flag", string>> = {},
  ) {
    super(message);
  }

  /** The field at fault as the protos spell it, such as `board.pattern`. */
  get field(): string | undefined {
    return this.metadata.field;
  }
}

/** The server answers calls, but a WebSocket to it does not open. */
export class UpgradeError extends LifestreamError {
  constructor() {
    super("a WebSocket does not open; a proxy must pass on the Upgrade header", Code.Unavailable);
  }
}

export function hasCode(error: unknown, code: Code): error is LifestreamError {
  return error instanceof LifestreamError && error.code === code;
}

export function invalid(field: string, cause: string): LifestreamError {
  const message = `${field}: ${cause}`;
  return new LifestreamError(message, Code.InvalidArgument, "INVALID_FIELD", { field });
}

export function cut(cause = "the connection was cut"): LifestreamError {
  return new LifestreamError(cause, Code.Unavailable);
}

export function fromConnect(source: ConnectError): LifestreamError {
  const [info] = source.findDetails(ErrorInfoSchema);
  const delay = source.findDetails(RetryInfoSchema)[0]?.retryDelay;
  const error = new LifestreamError(source.rawMessage, source.code, info?.reason, info?.metadata);
  if (delay) error.retrySeconds = Number(delay.seconds) + delay.nanos / 1e9;
  if (source.cause) error.cause = source.cause;
  return error;
}

export function fromRefusal({ code, message, details }: Refusal): LifestreamError {
  const error = new ConnectError(message, code);
  error.details = details.map(({ typeUrl, value }) => ({
    type: typeUrl.replace(/.*\//, ""),
    value,
  }));
  return fromConnect(error);
}
