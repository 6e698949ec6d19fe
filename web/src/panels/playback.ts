import type { Boards } from "../boards";
import { element, onClick, setText } from "../dom";
import type { Clock } from "../model/document";

const SPEEDS = [1, 2, 5, 10, 30, 60, 120, 300, 900, 3000, 9000];

/** The controls show the run's clock, which in a session others may change. */
export class Playback {
  private readonly slider = element("speed", HTMLInputElement);

  constructor(boards: Boards) {
    const chosenSpeed = () => SPEEDS[this.slider.valueAsNumber] ?? 1;
    this.slider.max = String(SPEEDS.length - 1);
    this.slider.addEventListener("input", () => this.showSpeed(chosenSpeed()));
    this.slider.addEventListener("change", () => {
      boards.current?.setClock({ generationsPerSecond: chosenSpeed() });
    });
    onClick("play", () => boards.current?.setClock({ paused: !boards.current.clock.paused }));
    onClick("step", () => boards.current?.step());
    onClick("back", () => boards.private?.step(-1n));
    onClick("restart", () => boards.private?.goTo(0n, boards.private.clock.paused));
  }

  show(clock: Clock): void {
    const play = element("play");
    play.ariaLabel = play.title = clock.paused ? "Play" : "Pause";
    // The user may be dragging it.
    if (this.slider.matches(":active")) return;
    this.slider.value = String(
      SPEEDS.findLastIndex((speed) => speed <= clock.generationsPerSecond),
    );
    this.showSpeed(clock.generationsPerSecond);
  }

  private showSpeed(speed: number): void {
    setText("speed-text", `${speed.toLocaleString()} gen/s`);
    this.slider.ariaValueText = `${speed} generations a second`;
  }
}
