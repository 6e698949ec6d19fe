// Requests from what people write. Protobuf's own `create` would drop a misspelt field, and take a
// number that has already been rounded.

import {
  type DescField,
  type DescMessage,
  type MessageShape,
  ScalarType,
} from "@bufbuild/protobuf";
import { isFieldError, reflect, type ReflectMessage } from "@bufbuild/protobuf/reflect";
import { invalid } from "./errors.js";
import { type Board, Format } from "./generated/life/v1/board_pb.js";
import { type BoardInfo, Encoding, type View } from "./generated/life/v1/frame_pb.js";

/** A message in which every field is optional, and a `bigint` may be a safe integer. */
export type Input<T> = T extends bigint
  ? bigint | number
  : T extends Uint8Array
    ? T
    : T extends (infer Item)[]
      ? readonly Input<Item>[]
      : T extends object
        ? { [Key in keyof T as Exclude<Key, `$${string}`>]?: Input<T[Key]> }
        : T;

type Cells = { [Kind in Board["cells"] as Kind["case"] & string]?: Input<Kind["value"]> };

/** A pattern's name or text, a file's bytes, rows of states, or the fields of a `Board`. */
export type BoardInput = string | Uint8Array | number[][] | (Input<Board> & Cells);

export type ViewInput = Input<View>;

export function boardOf(board: BoardInput): Input<Board> & Cells {
  if (typeof board === "string") return { pattern: board };
  if (Array.isArray(board)) return { pattern: JSON.stringify(board), format: Format.MATRIX };
  return board instanceof Uint8Array ? { file: board } : board;
}

/** Unless the view says otherwise, frames come in the smallest encoding that `Frame.array` reads. */
export function viewOf(view: ViewInput = {}, info?: BoardInfo): ViewInput {
  if (view.encoding !== undefined) return view;
  if (info && info.states > 2) return { ...view, encoding: Encoding.STATES, deltas: false };
  return { ...view, encoding: Encoding.BITMAP };
}

export function streamViewOf(view: ViewInput = {}, info?: BoardInfo): ViewInput {
  return { ...viewOf(view, info), allowParts: view.allowParts ?? true };
}

/** Only a reply tells how many states a board has. If the default view hides some, ask again. */
export function hidesStates(view: ViewInput | undefined, info: BoardInfo): boolean {
  return view?.encoding === undefined && info.states > 2 && info.encoding === Encoding.BITMAP;
}

export function build<Schema extends DescMessage>(
  schema: Schema,
  input: object,
): MessageShape<Schema> {
  return fill(schema, input, "").message as MessageShape<Schema>;
}

function fill(schema: DescMessage, input: unknown, path: string): ReflectMessage {
  if (Object.prototype.toString.call(input) !== "[object Object]")
    throw invalid(path, `expected an object with the fields of ${schema.name}`);
  const message = reflect(schema);
  for (const entry of Object.entries(input as object)) {
    const isOneof = schema.oneofs.some(({ localName }) => localName === entry[0]);
    const chosen = (isOneof ? entry[1] : undefined) as
      { case?: string; value?: unknown } | undefined;
    const [key, value] =
      chosen && Object.hasOwn(chosen, "case") ? [chosen.case, chosen.value] : entry;
    if (key === undefined || value === undefined || key.startsWith("$")) continue;
    const field = schema.fields.find(({ localName }) => localName === key);
    const name = (path && `${path}.`) + (field?.name ?? key);
    if (!field) {
      const known = schema.fields.map(({ localName }) => localName).join(", ");
      throw invalid(name, `there is no such field; ${schema.name} has ${known}`);
    }
    const rival = field.oneof && message.oneofCase(field.oneof);
    if (rival) throw invalid(name, `it cannot go with ${rival.name}`);
    try {
      set(message, field, value, name);
    } catch (error) {
      throw isFieldError(error) ? invalid(name, error.message) : error;
    }
  }
  return message;
}

function set(message: ReflectMessage, field: DescField, value: unknown, name: string): void {
  const convert = (item: unknown) => {
    if (field.message) return fill(field.message, item, name);
    if (Number.isInteger(item) && !Number.isSafeInteger(item))
      throw invalid(name, `${item as number} may have been rounded; from 2^53 on, use a bigint`);
    if (typeof item === "string" && field.scalar !== ScalarType.STRING)
      throw invalid(name, `"${item}" is a string, which this field does not take`);
    return item;
  };
  if (field.fieldKind !== "list") return message.set(field, convert(value));
  if (!Array.isArray(value)) throw invalid(name, "expected an array");
  const list = message.get(field);
  for (const item of value) list.add(convert(item));
}

/** Not `randomUUID`, which pages served over plain HTTP do not have. */
export function newId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
