export function element(id: string): HTMLElement;
export function element<T extends HTMLElement>(id: string, type: new () => T): T;
export function element(id: string, type = HTMLElement): HTMLElement {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} called ${id}`);
  return found;
}

/** Always as text, never as HTML. Left alone if the same, so a screen reader says it once. */
export function setText(id: string, text: string): void {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function onClick(id: string, action: () => void): void {
  element(id).addEventListener("click", action);
}

export function onSubmit(id: string, action: (buttonId?: string) => void): void {
  element(id, HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    action(event.submitter?.id);
  });
}
