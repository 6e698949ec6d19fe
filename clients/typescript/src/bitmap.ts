// Cells as bits: rows are padded to whole bytes, and a byte's highest bit is its leftmost cell.

import { create } from "@bufbuild/protobuf";
import { type Bitmap, BitmapSchema } from "./generated/life/v1/board_pb.js";

export const bytesPerRow = (width: number): number => Math.ceil(width / 8);

/** To a byte a cell. */
export function unpack(bits: Uint8Array, width: number): Uint8Array {
  const stride = bytesPerRow(width);
  const cells = new Uint8Array(width && (bits.length / stride) * width);
  for (let start = 0, index = 0; index < cells.length; start += stride)
    for (let x = 0; x < width; x++) cells[index++] = (bits[start + (x >>> 3)]! >> (~x & 7)) & 1;
  return cells;
}

/** From a byte a cell, each 0 or 1. */
export function pack(cells: Uint8Array, width: number): Uint8Array {
  const stride = bytesPerRow(width);
  const bits = new Uint8Array((cells.length / width) * stride);
  for (let start = 0, index = 0; index < cells.length; start += stride)
    for (let x = 0; x < width; x++) bits[start + (x >>> 3)]! |= cells[index++]! << (~x & 7);
  return bits;
}

/** Row by row, counted from the bitmap's corner. */
export function forEachLive({ width, bits }: Bitmap, visit: (x: number, y: number) => void): void {
  const stride = bytesPerRow(width);
  for (let index = 0; index < bits.length; index++) {
    for (let rest = bits[index]!; rest !== 0;) {
      const bit = Math.clz32(rest) - 24;
      visit((index % stride) * 8 + bit, Math.floor(index / stride));
      rest ^= 0x80 >> bit;
    }
  }
}

/** The XOR of bitmaps, whose live cells must all lie in the box. */
function xorWithin(x: bigint, y: bigint, width: number, height: number, layers: Bitmap[]): Bitmap {
  const stride = bytesPerRow(width);
  const bits = new Uint8Array(stride * height);
  for (const layer of layers) {
    const [left, top, length] = [
      Number(layer.x - x),
      Number(layer.y - y),
      bytesPerRow(layer.width),
    ];
    for (let row = 0, from = 0; row < layer.height; row++) {
      let to = (top + row) * stride + Math.floor(left / 8);
      for (const end = from + length; from < end; from++, to++) {
        const byte = layer.bits[from]!;
        if (byte === 0) continue;
        bits[to]! ^= byte >> (left & 7);
        bits[to + 1]! ^= byte << (8 - (left & 7));
      }
    }
  }
  return create(BitmapSchema, { x, y, width, height, bits });
}

/** The XOR of bitmaps, in the box around them all. It both joins parts and applies a delta. */
export function overlay(bitmaps: Bitmap[]): Bitmap {
  const layers = bitmaps.filter(({ bits }) => bits.length > 0);
  if (layers.length === 0) return bitmaps[0]!;
  const least = (values: bigint[]) => values.reduce((a, b) => (a < b ? a : b));
  const [x, y] = [least(layers.map(({ x }) => x)), least(layers.map(({ y }) => y))];
  const width = Math.max(...layers.map((layer) => Number(layer.x - x) + layer.width));
  const height = Math.max(...layers.map((layer) => Number(layer.y - y) + layer.height));
  return xorWithin(x, y, width, height, layers);
}

/** To the box around its live cells. */
export function crop(bitmap: Bitmap): Bitmap {
  let [left, top, right, bottom] = [Infinity, Infinity, 0, 0];
  forEachLive(bitmap, (x, y) => {
    left = Math.min(left, x);
    top = Math.min(top, y);
    right = Math.max(right, x + 1);
    bottom = y + 1;
  });
  if (bottom === 0) return create(BitmapSchema);
  const [x, y] = [bitmap.x + BigInt(left), bitmap.y + BigInt(top)];
  return xorWithin(x, y, right - left, bottom - top, [bitmap]);
}
