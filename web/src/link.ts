// The page's address holds the server and what is on screen, so that it can be passed on.
// The token is never in it. A pattern goes after the #, which browsers send to nobody.

import type { Recipe } from "./recipe";

type Setting = "server" | "session";

/** Longer addresses are cut by the programs that people pass them through. */
const MAX_RECIPE_LENGTH = 30_000;

export function readLink(setting: Setting): string | null {
  return new URL(location.href).searchParams.get(setting);
}

export function writeLink(setting: Setting, value?: string): void {
  const url = new URL(location.href);
  if (value) url.searchParams.set(setting, value);
  else url.searchParams.delete(setting);
  history.replaceState(null, "", url);
}

export function readRecipe(): Recipe | undefined {
  const recipe: Recipe = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return (recipe.pattern ?? recipe.soup ?? recipe.topology ?? recipe.rule) ? recipe : undefined;
}

export function writeRecipe(recipe: Recipe = {}): void {
  const url = new URL(location.href);
  const text = new URLSearchParams(Object.entries(recipe).filter(([, value]) => value)).toString();
  url.hash = text.length <= MAX_RECIPE_LENGTH ? text : "";
  history.replaceState(null, "", url);
}
