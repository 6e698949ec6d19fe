import type { BoardInfo, Frame } from "../generated/life/v1/frame_pb";
import { Surface, themeColour } from "../surface";
import { type Ages, TRAIL_FRAMES } from "./ages";
import type { Camera } from "./camera";
import { agePalette } from "./palette";
import type { Pen } from "./pen";

const MIN_SCALE_FOR_GRID = 5;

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
    const hasAdvanced = this.generation !== undefined && generation !== this.generation;
    this.generation = generation;
    if (cells.case === "bitmap") this.ages.update(cells.value, zoom, hasAdvanced);
    else this.ages.clear();
    this.repaint();
  }

  protected paint(context: CanvasRenderingContext2D, width: number, height: number): void {
    this.paintCells(context);
    this.paintPendingMarks(context);
    if (this.camera.scale >= MIN_SCALE_FOR_GRID) this.paintGrid(context, width, height);
    if (this.info?.width) {
      context.strokeStyle = themeColour("muted");
      context.strokeRect(...this.onScreen(0, 0, this.info.width, this.info.height));
    }
  }

  private paintCells(context: CanvasRenderingContext2D): void {
    const { x, y, width, height, zoom, values } = this.ages;
    if (values.length === 0) return;
    if (this.image.width !== width || this.image.height !== height) {
      this.image = new ImageData(width, height);
      Object.assign(this.cells, { width, height });
    }
    const palette = agePalette();
    const pixels = new Uint32Array(this.image.data.buffer);
    for (let i = 0; i < values.length; i++)
      pixels[i] = palette[(values[i] ?? 0) + TRAIL_FRAMES] ?? 0;
    this.cells.getContext("2d")?.putImageData(this.image, 0, 0);

    const unit = 2 ** zoom;
    context.imageSmoothingEnabled = false;
    context.drawImage(
      this.cells,
      ...this.onScreen(x * unit, y * unit, width * unit, height * unit),
    );
  }

  private paintPendingMarks(context: CanvasRenderingContext2D): void {
    context.fillStyle = themeColour("muted");
    for (const { x, y } of [...this.pen.pending, ...this.pen.preview])
      context.fillRect(...this.onScreen(x, y, 1, 1));
  }

  private paintGrid(context: CanvasRenderingContext2D, width: number, height: number): void {
    const corner = this.camera.toBoard({ x: 0, y: 0 });
    const first = this.camera.toScreen({ x: Math.ceil(corner.x), y: Math.ceil(corner.y) });
    const snap = (position: number) => Math.round(position * devicePixelRatio) / devicePixelRatio;
    context.fillStyle = themeColour("grid");
    for (let x = first.x; x < width; x += this.camera.scale)
      context.fillRect(snap(x), 0, 1, height);
    for (let y = first.y; y < height; y += this.camera.scale)
      context.fillRect(0, snap(y), width, 1);
  }

  private onScreen(x: number, y: number, width: number, height: number) {
    const corner = this.camera.toScreen({ x, y });
    return [corner.x, corner.y, width * this.camera.scale, height * this.camera.scale] as const;
  }
}
