import type { Bitmap, States } from "lifestream";

export const OLDEST = 40;
export const TRAIL_FRAMES = 48;

/**
 * How long each cell in view has lived, or lain dead. From 1 to OLDEST it is alive. At death it
 * falls to -TRAIL_FRAMES, and then climbs back to 0. A board with more than two states has no
 * ages, and each value's byte is the cell's state.
 */
export class Ages {
  x = 0;
  y = 0;
  width = 0;
  height = 0;
  zoom = 0;
  values: Int8Array = new Int8Array();

  clear(): void {
    this.width = this.height = 0;
    this.values = new Int8Array();
  }

  at(x: number, y: number): number {
    const [column, row] = [x - this.x, y - this.y];
    return column >= 0 && column < this.width ? (this.values[row * this.width + column] ?? 0) : 0;
  }

  takeStates({ x, y, width, height, cells }: States, zoom: number): void {
    const values = new Int8Array(cells);
    Object.assign(this, { x: Number(x), y: Number(y), width, height, zoom, values });
  }

  /** Nothing grows older unless `hasAdvanced`: a pan or an edit takes no time. */
  update(bitmap: Bitmap, zoom: number, hasAdvanced: boolean): void {
    this.reframe(Number(bitmap.x), Number(bitmap.y), bitmap.width, bitmap.height, zoom);
    const { width, height, values } = this;
    const bytesPerRow = Math.ceil(width / 8);
    const tick = Number(hasAdvanced);
    for (let row = 0, index = 0; row < height; row++) {
      for (let column = 0; column < width; column++, index++) {
        const age = values[index] ?? 0;
        const byte = bitmap.bits[row * bytesPerRow + (column >> 3)] ?? 0;
        if (byte & (0x80 >> (column & 7))) {
          // A cell that was alive before we looked is not newborn.
          values[index] = age > 0 ? Math.min(age + tick, OLDEST) : 2 - tick;
        } else if (age !== 0) {
          values[index] = age > 0 ? -TRAIL_FRAMES * tick : age + tick;
        }
      }
    }
  }

  /** Keeps what the old and new rectangles share. */
  private reframe(x: number, y: number, width: number, height: number, zoom: number): void {
    if (zoom !== this.zoom) this.clear();
    if (x === this.x && y === this.y && width === this.width && height === this.height) return;
    const values = new Int8Array(width * height);
    const [dx, dy] = [x - this.x, y - this.y];
    const [left, right] = [Math.max(0, dx), Math.min(this.width, dx + width)];
    const bottom = left < right ? Math.min(this.height, dy + height) : 0;
    for (let row = Math.max(0, dy); row < bottom; row++) {
      const shared = this.values.subarray(row * this.width + left, row * this.width + right);
      values.set(shared, (row - dy) * width + left - dx);
    }
    Object.assign(this, { x, y, width, height, zoom, values });
  }
}
