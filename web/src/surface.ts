export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** A canvas that stays sharp, follows the theme, and paints at most once per screen refresh. */
export abstract class Surface {
  private isDue = false;

  constructor(private readonly canvas: HTMLCanvasElement) {
    new ResizeObserver(this.repaint).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.repaint);
  }

  /** Lengths are in CSS pixels. */
  protected abstract paint(context: CanvasRenderingContext2D, width: number, height: number): void;

  readonly repaint = (): void => {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      const { canvas } = this;
      const { clientWidth, clientHeight } = canvas;
      const width = Math.round(clientWidth * devicePixelRatio);
      const height = Math.round(clientHeight * devicePixelRatio);
      if (canvas.width !== width || canvas.height !== height)
        Object.assign(canvas, { width, height });
      const context = canvas.getContext("2d");
      if (!context) return;
      context.reset();
      context.scale(devicePixelRatio, devicePixelRatio);
      this.paint(context, clientWidth, clientHeight);
    });
  };
}
