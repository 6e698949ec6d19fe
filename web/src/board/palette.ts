import { themeColour } from "../surface";
import { OLDEST, TRAIL_FRAMES } from "./ages";

const TRAIL_OPACITY = 0.5;

function channels(name: string): number[] {
  const hex = themeColour(name);
  return [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
}

/** A pixel for each age, at index `age + TRAIL_FRAMES`. */
export function agePalette(): Uint32Array {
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
  const pixels = Array.from({ length: TRAIL_FRAMES + OLDEST + 1 }, (_, i) =>
    pixel(i - TRAIL_FRAMES),
  );
  return new Uint32Array(new Uint8ClampedArray(pixels.flat()).buffer);
}
