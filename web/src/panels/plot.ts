import { Surface, themeColour } from "../surface";

const MAX_SAMPLES = 600;
const INSET = 3;

/** The population in recent frames. */
export class Plot extends Surface {
  private samples: { generation: bigint; population: number }[] = [];

  clear(): void {
    this.samples = [];
    this.repaint();
  }

  add(generation: bigint, population: bigint): void {
    // An edit, a new stream or a step back shows a generation again.
    while ((this.samples.at(-1)?.generation ?? -1n) >= generation) this.samples.pop();
    this.samples.push({ generation, population: Number(population) });
    if (this.samples.length > MAX_SAMPLES) this.samples.shift();
    this.repaint();
  }

  protected paint(context: CanvasRenderingContext2D, width: number, height: number): void {
    const [first, last] = [this.samples[0], this.samples.at(-1)];
    if (!first || !last) return;
    const span = Number(last.generation - first.generation);
    const peak = Math.max(1, ...this.samples.map(({ population }) => population));
    const yOf = (population: number) => height - 1 - (population / peak) * (height - INSET);

    const line = new Path2D();
    line.moveTo(0, yOf(first.population));
    for (const { generation, population } of this.samples) {
      const progress = span > 0 ? Number(generation - first.generation) / span : 1;
      line.lineTo(progress * width, yOf(population));
    }
    const area = new Path2D(line);
    area.lineTo(width, height);
    area.lineTo(0, height);

    const colour = themeColour("accent");
    const fade = context.createLinearGradient(0, 0, 0, height);
    fade.addColorStop(0, `${colour}55`);
    fade.addColorStop(1, `${colour}00`);
    context.fillStyle = fade;
    context.fill(area);
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" });
    context.stroke(line);
  }
}
