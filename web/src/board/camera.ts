import { type Box, isInside, type Point } from "../model/marks";

const FITTED_SHARE = 0.9;
const MAX_SCALE = 64;
const MAX_FITTED_SCALE = 14;
// Together these keep every viewport on the plane, which ends at 2^62.
const MIN_SCALE = 2 ** -48;
const MAX_CENTRE = 2 ** 61;
/** Finer detail than this costs more to send and paint than it shows. */
export const MIN_PIXELS_PER_BIT = 1.5;
const MIN_VISIBLE_PIXELS = 8;
/** Cells asked for beyond each edge, as a share of the screen, so that a short pan has them. */
const MARGIN = 0.12;

const clamp = (value: number, low: number, high: number) => Math.min(Math.max(value, low), high);

/** Which part of the board is on screen. Fires `change` when it moves. */
export class Camera extends EventTarget {
  /** CSS pixels per cell. */
  scale = 8;
  /** Whether the user has moved it since the last fit. */
  isSteered = false;
  /** Hexagons lie in closer rows, each shifted half a cell to the left of the one above. */
  isHexagonal = false;
  private centre: Point = { x: 0, y: 0 };
  private width = 1;
  private height = 1;

  /** Where one row down the board is on screen, in cells. */
  get down(): Point {
    return this.isHexagonal ? { x: -0.5, y: Math.sqrt(3) / 2 } : { x: 0, y: 1 };
  }

  toBoard({ x, y }: Point): Point {
    const moved = this.inCells(x - this.width / 2, y - this.height / 2);
    return { x: this.centre.x + moved.x, y: this.centre.y + moved.y };
  }

  toScreen({ x, y }: Point): Point {
    const rows = y - this.centre.y;
    return {
      x: (x - this.centre.x + rows * this.down.x) * this.scale + this.width / 2,
      y: rows * this.down.y * this.scale + this.height / 2,
    };
  }

  /** The cell whose middle is nearest. */
  cellAt(pixel: Point): Point {
    const { x, y } = this.toBoard(pixel);
    const distance = (cell: Point) => {
      const middle = this.toScreen({ x: cell.x + 0.5, y: cell.y + 0.5 });
      return Math.hypot(middle.x - pixel.x, middle.y - pixel.y);
    };
    const nudges = this.isHexagonal ? [0, -0.5, 0.5] : [0];
    const near = nudges.flatMap((dx) =>
      nudges.map((dy) => ({ x: Math.floor(x + dx), y: Math.floor(y + dy) })),
    );
    return near.reduce((best, cell) => (distance(cell) < distance(best) ? cell : best));
  }

  get middleCell(): Point {
    return this.cellAt({ x: this.width / 2, y: this.height / 2 });
  }

  shows({ x, y }: Point): boolean {
    const screen = { x: 0, y: 0, width: this.width, height: this.height };
    return isInside(this.toScreen({ x: x + 0.5, y: y + 0.5 }), screen);
  }

  /** Whether any of a box is on screen, and large enough to make out. */
  showsPartOf({ x, y, width, height }: Box): boolean {
    const nearest = {
      x: clamp(this.centre.x, x, x + width - 1),
      y: clamp(this.centre.y, y, y + height - 1),
    };
    const isSpeck = this.scale < 1 && Math.max(width, height) * this.scale < MIN_VISIBLE_PIXELS;
    return this.shows(nearest) && !isSpeck;
  }

  /** Brings a cell to the middle if it has left the screen. */
  reveal(cell: Point): void {
    if (!this.shows(cell)) this.moveTo(cell.x, cell.y);
  }

  /** A distance on screen, as one on the board. */
  private inCells(right: number, down: number): Point {
    const rows = down / this.scale / this.down.y;
    return { x: right / this.scale - rows * this.down.x, y: rows };
  }

  resize(width: number, height: number): void {
    this.width = Math.max(width, 1);
    this.height = Math.max(height, 1);
    this.moveTo(this.centre.x, this.centre.y);
  }

  pan(rightPixels: number, downPixels: number): void {
    this.isSteered = true;
    const { x, y } = this.inCells(rightPixels, downPixels);
    this.moveTo(this.centre.x - x, this.centre.y - y);
  }

  /** Keeps the cell under `anchor` where it is. */
  zoom(factor: number, anchor: Point = { x: this.width / 2, y: this.height / 2 }): void {
    const before = this.toBoard(anchor);
    this.scale = clamp(this.scale * factor, MIN_SCALE, MAX_SCALE);
    const after = this.toBoard(anchor);
    this.moveTo(this.centre.x + before.x - after.x, this.centre.y + before.y - after.y);
  }

  /** Shows `cells` in the middle of `room`, which is the part of the screen that nothing covers. */
  fit(cells: Box, room: Box): void {
    const scale = Math.min(
      room.width / (cells.width - cells.height * this.down.x),
      room.height / (cells.height * this.down.y),
    );
    this.scale = clamp(FITTED_SHARE * scale, MIN_SCALE, MAX_FITTED_SCALE);
    this.isSteered = false;
    this.centreOn(cells, room);
  }

  /** Brings `cells` back to the middle when they reach the edge, if they are small enough to follow. */
  follow(cells: Box, room: Box): void {
    const { x, y } = this.toScreen(cells);
    const [width, height] = [cells.width * this.scale, cells.height * this.scale];
    const isSmall = width < room.width / 2 && height < room.height / 2;
    const isWithin =
      x >= room.x &&
      y >= room.y &&
      x + width <= room.x + room.width &&
      y + height <= room.y + room.height;
    if (isSmall && !isWithin && !this.isSteered) this.centreOn(cells, room);
  }

  private centreOn(cells: Box, room: Box): void {
    const aside = this.inCells(
      (this.width - room.width) / 2 - room.x,
      (this.height - room.height) / 2 - room.y,
    );
    this.moveTo(cells.x + cells.width / 2 + aside.x, cells.y + cells.height / 2 + aside.y);
  }

  /** What to ask the server for. Its size follows the screen's, however far out we are. */
  view() {
    const zoom = Math.max(0, Math.ceil(Math.log2(MIN_PIXELS_PER_BIT / this.scale)));
    const corner = this.toBoard({ x: -MARGIN * this.width, y: -MARGIN * this.height });
    const size = this.inCells((1 + 2 * MARGIN) * this.width, (1 + 2 * MARGIN) * this.height);
    const span = (cells: number) => BigInt(Math.ceil(cells / 2 ** zoom) + 1);
    const viewport = {
      x: BigInt(Math.floor(corner.x / 2 ** zoom)),
      y: BigInt(Math.floor(corner.y / 2 ** zoom)),
      width: span(size.x),
      height: span(size.y),
    };
    return { bounds: true, zoom, viewport };
  }

  private moveTo(x: number, y: number): void {
    this.centre = { x: clamp(x, -MAX_CENTRE, MAX_CENTRE), y: clamp(y, -MAX_CENTRE, MAX_CENTRE) };
    this.dispatchEvent(new Event("change"));
  }
}
