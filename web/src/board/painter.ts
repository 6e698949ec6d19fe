import type { BoardInfo, Frame } from "lifestream";
import type { Box, Point } from "../model/marks";
import { hasStates } from "../server/info";
import { Surface } from "../surface";
import type { Ages } from "./ages";
import type { Camera } from "./camera";
import { cssColour, ink, paletteOf } from "./palette";
import type { Pen } from "./pen";

const MIN_SCALE_FOR_GRID = 5;

/** The corners of a regular polygon around a cell's middle, in cells. */
function polygon(sides: number, radius: number): [number, number][] {
  return Array.from({ length: sides }, (_, corner) => {
    const angle = ((2 * corner + 1) * Math.PI) / sides;
    return [radius * Math.cos(angle), radius * Math.sin(angle)];
  });
}

const SQUARE = polygon(4, Math.SQRT1_2);
/** A little small, to leave a line between neighbours. */
const HEXAGON = polygon(6, 0.53);

const BOX_CORNERS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
] as const;

export class Painter extends Surface {
  /** One pixel per cell, which the browser then scales. */
  private readonly cells = new OffscreenCanvas(1, 1);
  private image = new ImageData(1, 1);
  private info?: BoardInfo;
  private generation?: bigint;

  constructor(
    canvas: HTMLCanvasElement,
    private readonly camera: Camera,
    private readonly pen: Pen,
    private readonly ages: Ages,
  ) {
    super(canvas);
    camera.addEventListener("change", this.repaint);
    pen.addEventListener("change", this.repaint);
  }

  reset(info?: BoardInfo): void {
    this.info = info;
    this.generation = undefined;
    this.ages.clear();
    this.repaint();
  }

  show({ cells, generation }: Frame, zoom: number): void {
    const last = this.generation;
    const hasAdvanced = last !== undefined && generation > last;
    // Ages and trails tell of the past, so a step back forgets them.
    if (last !== undefined && generation < last) this.ages.clear();
    this.generation = generation;
    if (cells.case === "bitmap") this.ages.update(cells.value, zoom, hasAdvanced);
    else if (cells.case === "states") this.ages.takeStates(cells.value, zoom);
    else this.ages.clear();
    this.repaint();
  }

  protected paint(context: CanvasRenderingContext2D, width: number, height: number): void {
    if (hasStates(this.info)) {
      context.fillStyle = cssColour(this.info?.colors[0] ?? 0);
      context.fillRect(0, 0, width, height);
    }
    const isClose = this.camera.scale >= MIN_SCALE_FOR_GRID;
    if (isClose && this.camera.isHexagonal) this.paintHexagons(context, width, height);
    else this.paintCells(context);
    this.paintPendingMarks(context);
    if (isClose && this.camera.isHexagonal) this.paintHoneycomb(context, width, height);
    else if (isClose) this.paintGrid(context, width, height);
    this.paintEdges(context, width, height);
    this.paintAim(context);
  }

  private paintCells(context: CanvasRenderingContext2D): void {
    const { x, y, width, height, zoom, values } = this.ages;
    if (values.length === 0) return;
    if (this.image.width !== width || this.image.height !== height) {
      this.image = new ImageData(width, height);
      Object.assign(this.cells, { width, height });
    }
    const palette = paletteOf(this.info);
    const pixels = new Uint32Array(this.image.data.buffer);
    for (let i = 0; i < values.length; i++) pixels[i] = palette[(values[i] ?? 0) & 0xff] ?? 0;
    this.cells.getContext("2d")?.putImageData(this.image, 0, 0);

    const [unit, { down, scale }] = [2 ** zoom, this.camera];
    const [corner, size] = [this.camera.toScreen({ x: x * unit, y: y * unit }), unit * scale];
    context.save();
    context.imageSmoothingEnabled = false;
    context.transform(size, 0, size * down.x, size * down.y, corner.x, corner.y);
    context.drawImage(this.cells, 0, 0);
    context.restore();
  }

  /** One path for each colour. Until a closer frame comes, the old one is painted as it is. */
  private paintHexagons(context: CanvasRenderingContext2D, width: number, height: number): void {
    const { x, y, width: columns, zoom, values } = this.ages;
    if (zoom > 0) return this.paintCells(context);
    const [paths, { scale }] = [new Map<number, Path2D>(), this.camera];
    values.forEach((age, index) => {
      if (age === 0) return;
      const cell = { x: x + (index % columns), y: y + Math.floor(index / columns) };
      const corner = this.camera.toScreen(cell);
      if (
        Math.min(corner.x, corner.y) < -2 * scale ||
        corner.x > width + scale ||
        corner.y > height + scale
      )
        return;
      const path = paths.get(age) ?? new Path2D();
      paths.set(age, this.addCell(path, cell));
    });
    const colours = new Uint8Array(paletteOf(this.info).buffer);
    for (const [age, path] of paths) {
      const [red, green, blue, alpha = 0] = colours.subarray(4 * (age & 0xff));
      context.fillStyle = `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
      context.fill(path);
    }
  }

  private addCell(path: Path2D, { x, y }: Point): Path2D {
    const [middle, { scale }] = [this.camera.toScreen({ x: x + 0.5, y: y + 0.5 }), this.camera];
    const corners = this.camera.isHexagonal ? HEXAGON : SQUARE;
    corners.forEach(([right, down], index) =>
      path[index === 0 ? "moveTo" : "lineTo"](middle.x + right * scale, middle.y + down * scale),
    );
    return path;
  }

  private paintPendingMarks(context: CanvasRenderingContext2D): void {
    const path = new Path2D();
    for (const cell of this.pen.tentative) this.addCell(path, cell);
    context.fillStyle = ink("muted", this.info);
    context.fill(path);
  }

  private paintGrid(context: CanvasRenderingContext2D, width: number, height: number): void {
    const corner = this.camera.toBoard({ x: 0, y: 0 });
    const first = this.camera.toScreen({ x: Math.ceil(corner.x), y: Math.ceil(corner.y) });
    const snap = (position: number) => Math.round(position * devicePixelRatio) / devicePixelRatio;
    context.fillStyle = ink("grid", this.info);
    for (let x = first.x; x < width; x += this.camera.scale)
      context.fillRect(snap(x), 0, 1, height);
    for (let y = first.y; y < height; y += this.camera.scale)
      context.fillRect(0, snap(y), width, 1);
  }

  /** One tile, a cell wide and two rows high, is repeated: a path for each cell would be slow. */
  private paintHoneycomb(context: CanvasRenderingContext2D, width: number, height: number): void {
    const [{ scale, middleCell }, rows] = [this.camera, Math.sqrt(3)];
    const tile = new OffscreenCanvas(
      Math.ceil(scale * devicePixelRatio),
      Math.ceil(scale * rows * devicePixelRatio),
    );
    const [pen, path] = [tile.getContext("2d"), new Path2D()];
    for (const [x, y] of [...BOX_CORNERS, [0.5, 0.5]]) {
      const corners = polygon(6, 1 / rows).map(
        ([right, down]) => [(x + right) * tile.width, (y + down / rows) * tile.height] as const,
      );
      corners.forEach((corner, index) => path[index === 0 ? "moveTo" : "lineTo"](...corner));
      path.closePath();
    }
    if (pen)
      Object.assign(pen, {
        strokeStyle: ink("grid", this.info),
        lineWidth: devicePixelRatio,
      }).stroke(path);
    const { x, y } = this.camera.toScreen({ x: middleCell.x + 0.5, y: middleCell.y + 0.5 });
    const pattern = context.createPattern(tile, "repeat");
    pattern?.setTransform({ a: scale / tile.width, d: (scale * rows) / tile.height, e: x, f: y });
    context.fillStyle = pattern ?? "transparent";
    context.fillRect(0, 0, width, height);
  }

  /** An endless axis is given ends that are off the screen. */
  private paintEdges(context: CanvasRenderingContext2D, width: number, height: number): void {
    const { width: columns = 0, height: rows = 0 } = this.info ?? {};
    if (!columns && !rows) return;
    const [near, far] = [
      this.camera.toBoard({ x: -9, y: -9 }),
      this.camera.toBoard({ x: width + 9, y: height + 9 }),
    ];
    const [left, right] = columns ? [0, columns] : [near.x, far.x];
    const [top, bottom] = rows ? [0, rows] : [near.y, far.y];
    context.strokeStyle = ink("muted", this.info);
    context.stroke(this.outline({ x: left, y: top, width: right - left, height: bottom - top }));
  }

  /** The selection, and the keyboard's cursor. */
  private paintAim(context: CanvasRenderingContext2D): void {
    const { selection, cursor, isByKeyboard, isReady } = this.pen;
    Object.assign(context, { strokeStyle: ink("text", this.info), lineWidth: 2 });
    if (cursor && isByKeyboard && isReady) {
      const path = this.addCell(new Path2D(), cursor);
      path.closePath();
      context.stroke(path);
    }
    context.setLineDash([5, 4]);
    if (selection) context.stroke(this.outline(selection));
  }

  private outline({ x, y, width, height }: Box): Path2D {
    const path = new Path2D();
    for (const [right, down] of BOX_CORNERS) {
      const corner = this.camera.toScreen({ x: x + right * width, y: y + down * height });
      path.lineTo(corner.x, corner.y);
    }
    path.closePath();
    return path;
  }
}
