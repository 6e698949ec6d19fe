import { element, onClick, setText } from "../dom";
import { PrivateRun } from "../server/private-run";
import type { Clock, Run } from "../server/run";

const SPEEDS = [1, 2, 5, 10, 30, 60, 120, 300, 900, 3000, 9000];

/** The controls show the run's clock, which in a session others may change. */
export class Playback {
  clock: Clock = { paused: false, generationsPerSecond: 30 };
  private readonly slider = element("speed", HTMLInputElement);

  constructor(currentRun: () => Run | undefined) {
    const chosenSpeed = () => SPEEDS[this.slider.valueAsNumber] ?? 1;
    this.slider.max = String(SPEEDS.length - 1);
    this.slider.addEventListener("input", () => this.showSpeed(chosenSpeed()));
    this.slider.addEventListener("change", () => {
      currentRun()?.setClock({ generationsPerSecond: chosenSpeed() });
    });
    onClick("play", () => currentRun()?.setClock({ paused: !this.clock.paused }));
    onClick("step", () => currentRun()?.step());
    const privateRun = () => [currentRun()].find((run) => run instanceof PrivateRun);
    onClick("back", () => privateRun()?.stepBack());
    onClick("restart", () => privateRun()?.restart());
    this.show(this.clock);
  }

  show(clock: Clock): void {
    this.clock = clock;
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
