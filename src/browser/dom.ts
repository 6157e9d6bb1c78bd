export type Child = Node | string | false | undefined;
type Attributes = Record<string, string | number | undefined>;

/** Strings become text nodes, so no name is ever read as markup. */
function fill<E extends Element>(element: E, attributes: Attributes, children: Child[]): E {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

export const h = <Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
) => fill(document.createElement(tag), attributes, children);

export const svg = (tag: string, attributes: Attributes = {}, ...children: Child[]): SVGElement =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

export function button(label: string, onClick: () => void, attributes: Attributes = {}): HTMLButtonElement {
  const element = h('button', { type: 'button', ...attributes }, label);
  element.addEventListener('click', onClick);
  return element;
}

export const list = (items: readonly string[]) =>
  items.length > 0 && h('ul', {}, ...items.map((item) => h('li', {}, item)));

export const row = (attributes: Attributes, ...cells: Child[]) =>
  h('tr', attributes, ...cells.map((cell) => h('td', {}, cell)));

export const table = (head: string[], rows: Node[], attributes: Attributes = {}) =>
  h(
    'table',
    attributes,
    h('thead', {}, h('tr', {}, ...head.map((name) => h('th', { scope: 'col' }, name)))),
    h('tbody', {}, ...rows),
  );

// A button that is replaced between the press and the release gets no click, so its refill waits for the release.
let pressed: Element | null = null;
const waiting = new Map<HTMLElement, Child[]>();

addEventListener('pointerdown', ({ target, button }) => {
  if (button === 0) pressed = (target as Element).closest('button, a, summary');
});
for (const type of ['pointerup', 'pointercancel'])
  addEventListener(type, () => {
    pressed = null;
    // The click comes first.
    setTimeout(() => {
      for (const [element, children] of [...waiting]) refill(element, ...children);
    });
  });

/** Replaces what an element holds. Text that is selected and has not changed stays so, and the keyboard keeps its place. */
export function refill(element: HTMLElement, ...children: Child[]): void {
  if (pressed?.matches(':active') && element.contains(pressed)) return void waiting.set(element, children);
  waiting.delete(element);
  const fresh = fill(element.cloneNode(false) as HTMLElement, {}, children);
  if (fresh.isEqualNode(element)) return;
  const focused = element.contains(document.activeElement)
    ? document.activeElement?.getAttribute('data-key')
    : undefined;
  element.replaceChildren(...fresh.childNodes);
  if (focused)
    element.querySelector<HTMLElement>(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}
