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

export function setShown(id: string, isShown: boolean): void {
  element(id).hidden = !isShown;
}

/** A small button in a list of choices. */
export function chip(textContent: string, onclick: () => void): HTMLButtonElement {
  return Object.assign(document.createElement("button"), { type: "button", textContent, onclick });
}

/** Whether an event's target takes typing for itself. */
export function isField(target: EventTarget | null): boolean {
  return (
    target instanceof Element && target.matches("aside :is(textarea, input, select), dialog *")
  );
}
