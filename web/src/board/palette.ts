import type { BoardInfo } from "lifestream";
import { hasStates } from "../server/info";
import { themeColour } from "../surface";
import { OLDEST, TRAIL_FRAMES } from "./ages";

const TRAIL_OPACITY = 0.5;
const INK_OPACITY = { grid: 0.12, muted: 0.6, text: 1 };

const split = (colour: number) => [colour >> 16, (colour >> 8) & 0xff, colour & 0xff];

export const cssColour = (colour: number): string => `rgb(${split(colour).join(" ")})`;

/** For lines over the board. A rule's own background may be dark in a light theme. */
export function ink(name: keyof typeof INK_OPACITY, info?: BoardInfo): string {
  if (!hasStates(info)) return themeColour(name);
  const isDark = split(info?.colors[0] ?? 0).reduce((a, b) => a + b) < 3 * 128;
  return `rgb(${isDark ? "255 255 255" : "0 0 0"} / ${INK_OPACITY[name]})`;
}

function channels(name: string): number[] {
  return split(parseInt(themeColour(name).slice(1), 16));
}

/** A pixel for each of the values in `Ages`, at the index of its byte. */
export function paletteOf(info?: BoardInfo): Uint32Array {
  const pixels =
    info && hasStates(info) ? info.colors.map((colour) => [...split(colour), 255]) : agePixels();
  return new Uint32Array(new Uint8ClampedArray(pixels.flat()).buffer);
}

function agePixels(): number[][] {
  const [born, alive, old, trail] = [
    channels("cell-born"),
    channels("cell-alive"),
    channels("cell-old"),
    channels("cell-trail"),
  ];
  const pixel = (age: number) => {
    if (age <= 0) return [...trail, 255 * TRAIL_OPACITY * (age / TRAIL_FRAMES) ** 2];
    if (age === 1) return [...born, 255];
    return [...alive.map((value, i) => value + (((old[i] ?? 0) - value) * age) / OLDEST), 255];
  };
  return Array.from({ length: 256 }, (_, byte) => pixel(byte < 128 ? byte : byte - 256));
}
