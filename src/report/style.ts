const COLOURS = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --ink: #1b2230; --muted: #596375; --line: #dde1e8; --faint: #eef0f4;
  --lead: #2563c9; --on-fill: #fff; --alarm: #c8202b; --clock: #9a5b00; --good: #17783d; --hatch: #8992a3;
}
@media (prefers-color-scheme: dark) {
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
pre { background: var(--faint); border-radius: 6px; padding: 10px; white-space: pre-wrap; overflow-wrap: anywhere; }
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
.summary { display: grid; gap: 0 12px; }
@media (min-width: 1100px) { .summary { grid-template-columns: 3fr 2fr; } }
.muted, th { color: var(--muted); }
.push { margin-left: auto; }
section, .finding, .notice { background: var(--card); border: 1px solid var(--line); border-radius: 8px;
  padding: 10px 14px; margin-bottom: 10px; }
.finding, .notice { border-left: 5px solid var(--tone, var(--lead)); }
.finding > div { display: flex; align-items: baseline; gap: 10px; }
.finding ul, section ul { margin: 4px 0 0; padding-left: 20px; }
.level { color: var(--tone); font-size: 11px; font-weight: 700; letter-spacing: .05em; text-transform: uppercase; flex: none; }
.critical, .alarm { --tone: var(--alarm); } .warning, .clock { --tone: var(--clock); } .ok { --tone: var(--good); }
.leads { --tone: var(--lead); }
button, input { max-width: 100%; font: inherit; color: inherit; background: var(--card); border: 1px solid var(--line);
  border-radius: 6px; padding: 3px 10px; }
button { cursor: pointer; white-space: nowrap; }
button:hover { border-color: var(--lead); color: var(--lead); }
:focus-visible { outline: 2px solid var(--lead); outline-offset: 2px; }
.toolbar h2 { margin: 0 8px 0 0; }
.chip { border: 1px solid var(--tone, var(--line)); color: var(--tone, var(--muted)); border-radius: 12px; padding: 0 9px; }
.chip.leads, .chip.critical { background: var(--tone); color: var(--on-fill); font-weight: 600; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: 4px 16px 4px 0; font-weight: 400; }
tr + tr > *, tbody > tr > * { border-top: 1px solid var(--faint); }
td:not(:last-child), th:not(:last-child) { width: 1%; white-space: nowrap; max-width: 30vw; overflow: hidden; text-overflow: ellipsis; }
td button { border: 0; padding: 0; color: var(--lead); font-variant-numeric: tabular-nums; }
tr.alarm td:last-child, tr.clock td:last-child { color: var(--tone); font-weight: 600; }
.chart { margin: 8px 0 4px; cursor: grab; user-select: none; touch-action: pan-y; }
.chart svg, .legend svg { display: block; font-size: 12px; }
svg text { fill: var(--ink); }
svg .tick, svg .host { fill: var(--muted); }
svg .group { font-weight: 700; font-size: 13px; }
.grid { stroke: var(--faint); } .rule { stroke: var(--line); } .hatching { stroke: var(--hatch); stroke-width: 1.5; }
.tenure { fill: var(--lead); stroke: var(--card); } .tenure.thin { stroke: none; } .doubt { fill: var(--lead); opacity: .25; }
.blind { fill: url(#hatch); }
svg .on-fill { fill: var(--on-fill); stroke: var(--lead); stroke-width: 4; stroke-linejoin: round; paint-order: stroke;
  font-weight: 600; pointer-events: none; }
.overlap { fill: var(--alarm); } .band { fill: var(--alarm); fill-opacity: .14; stroke: var(--alarm); }
.unproven { fill: var(--clock); fill-opacity: .08; stroke: var(--clock); stroke-dasharray: 3 3; }
.mark { fill: var(--tone, var(--muted)); stroke: var(--card); }
svg .label { fill: var(--tone, var(--muted)); font-weight: 600; pointer-events: none; }
.legend { gap: 4px 16px; color: var(--muted); font-size: 12px; }
.legend span { display: flex; align-items: center; gap: 5px; }
.readout { min-height: 1.45em; margin: 4px 0 0; }
`;
