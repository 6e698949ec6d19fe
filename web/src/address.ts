// The page's address holds the server and what is on screen, so that it can be passed on.
// The token is never in it. A pattern goes after the #, which browsers send to nobody.
// Each board has an entry in the browser's history, whose state names its saved document.

import type { Recipe } from "./model/recipe";

export interface Place {
  session?: string;
  recipe?: Recipe;
  documentId?: string;
  /** The entry before this one has the board that this one replaced. */
  hasPrevious?: boolean;
}

/** Longer addresses are cut by the programs that people pass them through. */
const MAX_RECIPE_LENGTH = 30_000;

function hashOf(recipe: Recipe = {}): string {
  return new URLSearchParams(Object.entries(recipe).filter(([, value]) => value)).toString();
}

export function fitsInLink(recipe: Recipe): boolean {
  return hashOf(recipe).length <= MAX_RECIPE_LENGTH;
}

function urlWith(name: string, value?: string): URL {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  return url;
}

export function readServer(): string | null {
  return new URL(location.href).searchParams.get("server");
}

export function writeServer(address?: string): void {
  history.replaceState(history.state, "", urlWith("server", address));
}

export function readPlace(): Place {
  const recipe: Recipe = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return {
    ...(history.state as Place | null),
    session: new URL(location.href).searchParams.get("session") ?? undefined,
    recipe: (recipe.pattern ?? recipe.soup ?? recipe.topology ?? recipe.rule) ? recipe : undefined,
  };
}

export function writePlace({ session, recipe, ...state }: Place, how: "push" | "replace"): void {
  const url = urlWith("session", session);
  url.hash = recipe && fitsInLink(recipe) ? hashOf(recipe) : "";
  history[`${how}State`](state, "", url);
}
