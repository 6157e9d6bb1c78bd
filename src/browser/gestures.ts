import { gutterOf } from './chart.ts';

/** A pointer that moves no further than this many pixels has tapped. */
const TAP_SLACK = 6;

export const KEYS =
  'Drag or ← → to move. Ctrl+wheel, double-click or + − to zoom. N and P go to the next and previous trouble, 0 shows all.';

/** A share is of the width of what is in view. */
interface Actions {
  pan(share: number): void;
  zoom(factor: number, share?: number): void;
  jump(direction: 1 | -1): void;
  showAll(): void;
  hover(target: Element): void;
  tap(event: PointerEvent): void;
}

/** Turns what the keyboard, the mouse and a finger do to the chart into actions. */
export function listen(chart: HTMLElement, { pan, zoom, jump, showAll, hover, tap }: Actions): void {
  const plotWidth = () => chart.clientWidth - gutterOf(chart.clientWidth);
  const shareAt = ({ clientX }: MouseEvent) =>
    Math.max(0, 1 - (chart.getBoundingClientRect().right - clientX) / plotWidth());
  const keys: Record<string, () => void> = {
    ArrowLeft: () => pan(-0.2),
    ArrowRight: () => pan(0.2),
    '+': () => zoom(0.5),
    '=': () => zoom(0.5),
    '-': () => zoom(2),
    '0': showAll,
    n: () => jump(1),
    p: () => jump(-1),
  };
  chart.addEventListener('keydown', (event) => {
    const action = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  // The plain wheel is left to scroll the page. A pinch on a touchpad arrives as a wheel with Ctrl.
  chart.addEventListener('wheel', (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.max(-50, Math.min(50, event.deltaY)) / 100), shareAt(event));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / plotWidth());
    else return;
    event.preventDefault();
  });
  chart.addEventListener('dblclick', (event) => zoom(event.shiftKey ? 3 : 1 / 3, shareAt(event)));

  let lastX = 0;
  let isDragging = false;
  chart.addEventListener('pointerdown', (event) => {
    [lastX, isDragging] = [event.clientX, false];
    chart.setPointerCapture(event.pointerId);
  });
  chart.addEventListener('pointermove', (event) => {
    if (!chart.hasPointerCapture(event.pointerId)) return hover(event.target as Element);
    isDragging ||= Math.abs(event.clientX - lastX) > TAP_SLACK;
    if (!isDragging) return;
    pan((lastX - event.clientX) / plotWidth());
    lastX = event.clientX;
  });
  chart.addEventListener('pointerup', (event) => isDragging || tap(event));
}
