const COLOURS = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1b2230; --muted: #596375; --line: #dde1e8; --faint: #eef0f4;
  --lead: #2563c9; --on-fill: #fff; --alarm: #c8202b; --clock: #9a5b00; --good: #17783d; --hatch: #8992a3;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #0f131a; --card: #181e28; --ink: #e5e9f0; --muted: #9ba6b8; --line: #2e3745; --faint: #202835;
    --lead: #6ea4f7; --on-fill: #0f131a; --alarm: #ff6f74; --clock: #f2b33d; --good: #55c983; --hatch: #717d91;
  }
}
* { box-sizing: border-box; }
`;

/** For the runbooks and the other docs, which are often read on a phone. */
export const MANUAL_STYLE = `${COLOURS}
body { margin: 0 auto; max-width: 52rem; padding: 12px 16px 40px; background: var(--card); color: var(--ink);
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.5em; margin: .5em 0; } h2 { font-size: 1.2em; margin: 1.3em 0 .4em; }
a { color: var(--lead); }
img { max-width: 100%; }
ol, ul { padding-left: 1.4em; }
code { font: .875em ui-monospace, monospace; background: var(--faint); border-radius: 4px; padding: 0 3px; }
pre { background: var(--faint); border-radius: 6px; padding: 10px; white-space: pre-wrap; overflow-wrap: anywhere;
  text-indent: 2ch hanging each-line; }
pre code { padding: 0; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-size: .94em; }
th, td { text-align: left; vertical-align: top; padding: 6px 12px 6px 0; border-top: 1px solid var(--line); }
`;

export const STYLE = `${COLOURS}
[hidden] { display: none !important; }
body { margin: 0 auto; max-width: 1400px; padding: 12px 20px 40px; background: var(--page); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
header, .toolbar, .legend, .chips { display: flex; flex-wrap: wrap; align-items: center; gap: 6px 8px; }
header { gap: 4px 14px; margin-bottom: 10px; }
h1 { font-size: 18px; margin: 0; }
h2 { font-size: 15px; margin: 0 0 6px; }
h3 { font-size: 15px; margin: 0; }
a { color: var(--lead); }
.summary { display: grid; gap: 0 12px; grid-template-columns: minmax(0, 1fr); align-items: start; }
@media (min-width: 1100px) { .summary { grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); } }
.muted, th { color: var(--muted); }
.push { margin-left: auto; }
section, .finding, .notice { background: var(--card); border: 1px solid var(--line); border-radius: 8px;
  padding: 10px 14px; margin-bottom: 10px; }
.finding, .notice { border-left: 5px solid var(--tone, var(--lead)); }
.finding > div { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 10px; }
.finding.selected { outline: 2px solid var(--tone); }
summary { cursor: pointer; }
summary > h2, summary > h3 { display: inline; }
section > p { margin: 4px 0; }
.outdated main > :not(.notice) { filter: grayscale(1); opacity: .7; }
[role=alert] { position: sticky; top: 0; z-index: 1; font-weight: 600; }
.finding ul, section ul { margin: 4px 0 0; padding-left: 20px; }
.level { color: var(--tone); font-size: 11px; font-weight: 700; letter-spacing: .05em; text-transform: uppercase; flex: none; }
.critical, .alarm { --tone: var(--alarm); } .warning, .unknown, .clock { --tone: var(--clock); } .ok { --tone: var(--good); }
.leads { --tone: var(--lead); }
button, input { max-width: 100%; font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line);
  border-radius: 6px; padding: 3px 10px; }
button { cursor: pointer; white-space: nowrap; }
button:hover { border-color: var(--lead); color: var(--lead); }
:focus-visible { outline: 2px solid var(--lead); outline-offset: 2px; }
.toolbar h2 { margin: 0 8px 0 0; }
.chip { border: 1px solid var(--tone, var(--line)); color: var(--tone, var(--muted)); border-radius: 12px; padding: 0 9px;
  font-size: 13px; }
.chip.leads, .chip.critical { background: var(--tone); color: var(--on-fill); }
.chip.leads { font-weight: 600; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: 4px 16px 4px 0; font-weight: 400; }
th { white-space: nowrap; }
tr + tr > *, tbody > tr > * { border-top: 1px solid var(--faint); }
td:not(:last-child) { width: max-content; min-width: 7em; }
.events td:not(:last-child) { width: 1%; min-width: 0; font-variant-numeric: tabular-nums; }
.events td:nth-child(-n+2) { white-space: nowrap; }
.events td:nth-child(3) { min-width: 11em; }
.now td:first-child { width: 30%; }
.now .level { display: block; }
.link { border: 0; padding: 0; background: none; color: var(--lead); }
td button { border: 0; padding: 0; color: var(--lead); font-variant-numeric: tabular-nums; }
tr.alarm td:last-child, tr.clock td:last-child { color: var(--tone); font-weight: 600; }
.chart { margin: 8px 0 4px; cursor: grab; user-select: none; touch-action: pan-y; }
.chart svg, .legend svg { display: block; overflow: visible; font-size: 12px; }
svg text { fill: var(--ink); }
svg .lane { stroke: var(--card); stroke-width: 3; stroke-linejoin: round; paint-order: stroke; }
svg .tick, svg .host { fill: var(--muted); }
svg .group { font-weight: 700; font-size: 13px; }
.grid { stroke: var(--faint); } .rule { stroke: var(--line); } .hatching { stroke: var(--hatch); stroke-width: 1.5; }
.tenure { fill: var(--lead); stroke: var(--card); } .tenure.thin { stroke: none; } .maybe { fill: var(--lead); opacity: .25; }
.blind { fill: url(#hatch); }
svg .on-fill { fill: var(--on-fill); stroke: var(--lead); stroke-width: 4; stroke-linejoin: round; paint-order: stroke;
  font-weight: 600; pointer-events: none; }
.overlap { fill: var(--alarm); } .band { fill: var(--alarm); fill-opacity: .14; stroke: var(--alarm); }
.unproven { fill: var(--clock); fill-opacity: .08; stroke: var(--clock); stroke-dasharray: 3 3; }
.mark { fill: var(--tone, var(--muted)); stroke: var(--card); }
svg .label { fill: var(--tone, var(--muted)); font-weight: 600; pointer-events: none; }
.legend { gap: 4px 16px; color: var(--muted); font-size: 12px; }
.legend span { display: flex; align-items: center; gap: 5px; }
.readout { min-height: 1.45em; }
.readout.pinned { position: sticky; bottom: 8px; background: var(--card); color: var(--ink); border: 1px solid var(--lead);
  border-radius: 6px; padding: 6px 10px; }
.paused { color: var(--clock); font-weight: 600; }
@media (pointer: coarse) { .keys { display: none; } button:not(.link), input { min-height: 36px; min-width: 36px; } }
@media screen and (max-width: 640px) {
  body { padding: 8px 8px 40px; }
  section, .finding, .notice { padding: 8px 10px; }
  header input { order: 1; flex: 1 0 100%; font-size: 16px; }
  .finding > div { font-size: 12px; gap: 4px 6px; margin-bottom: 2px; }
  .toolbar h2 { flex: 1 0 100%; }
  .toolbar { gap: 6px 3px; } .toolbar button { padding: 3px 5px; font-size: 13px; } .toolbar .push { margin: 0; }
  td:last-child { min-width: 5em; } .now .level { display: inline; margin-left: 6px; }
  .events thead { display: none; }
  .events tr, .now tr { display: flex; flex-wrap: wrap; gap: 0 8px; padding: 5px 0; border-top: 1px solid var(--faint); }
  .events tr td:nth-child(n), .now tr td:nth-child(n) { width: auto; min-width: 0; padding: 0; border: 0; }
  .events td:nth-child(2):not(:empty)::before { content: 'to '; }
  .events td:nth-child(3) { color: var(--muted); }
  .events td:last-child { flex: 1 0 100%; }
}
@page { margin: 12mm; }
@media print {
  body { padding: 0 8px; background: none; font-size: 12px; print-color-adjust: exact; }
  button:not(.time), input, header a, .readout, .screen-only { display: none !important; }
  section { border: 0; padding: 0; margin: 14px 0; background: none; }
  .finding.selected { outline: none; }
  .finding, tr, li, .chart { break-inside: avoid; } h2, .toolbar, .window { break-after: avoid; }
  summary { list-style: none; } details::details-content { content-visibility: visible; }
  .chart svg { width: 100%; height: auto; }
}
`;
