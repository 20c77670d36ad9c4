import { CHART_STYLE } from '../../../ops/report/chart.js';

/** The one style sheet. The content security policy names it by its hash, so no page may have another. */
export const STYLE = `
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --line: #dfe2e7; --text: #171b24; --muted: #565e6c; --accent: #2a55c5;
  --good: #166b3a; --waiting: #855300; --bad: #b3261e; --plain: #565e6c }
@media (prefers-color-scheme: dark) { :root { --page: #12151b; --card: #1c2029; --line: #333a47; --text: #e9ebf0; --muted: #a3abba;
  --accent: #8fb0ff; --good: #6fd69a; --waiting: #f0c060; --bad: #ff9288; --plain: #a3abba } }
.good { --tone: var(--good) } .waiting, .warning { --tone: var(--waiting) } .bad { --tone: var(--bad) } .plain { --tone: var(--plain) }

* { box-sizing: border-box }
body { margin: 0; background: var(--page); color: var(--text); font: 1rem/1.5 system-ui, sans-serif; overflow-wrap: anywhere }
.bar, main, footer { max-width: 64rem; margin: 0 auto; padding: 0 1rem }
main { padding-top: 1.5rem }
footer { padding-block: 2rem; color: var(--muted); font-size: .875rem }
h1 { margin: 0; font-size: 1.5rem; line-height: 1.25 }
h2 { margin: 1.5rem 0 .5rem; font-size: 1rem }
h3 { margin: 0; font-size: 1rem }
p { margin: .25rem 0 }
ul, ol { margin: 0; padding: 0; list-style: none }
a { color: var(--accent) }
code { color: var(--muted); font: .8125rem ui-monospace, monospace }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px }
.skip { position: absolute; top: -4rem; padding: .5rem 1rem; background: var(--card) } .skip:focus { top: 0 }
.muted, .facts, time { color: var(--muted); font-size: .875rem; font-weight: 400 }

header { border-bottom: 1px solid var(--line); background: var(--card) }
.bar { display: flex; flex-wrap: wrap; align-items: center; gap: .25rem 1.5rem; padding-block: .625rem }
.brand { font-weight: 700 }
.bar nav { display: flex; gap: .25rem }
.bar nav a { padding: .375rem .75rem; border-radius: .375rem; color: var(--muted); font-weight: 600; text-decoration: none }
.bar nav a:is([aria-current], :hover) { background: var(--page); color: var(--text) }
search { display: block; flex: 1 1 20rem }
search form { display: flex; gap: .5rem } search input { flex: 1; min-width: 0 }

input, button, .button { padding: .4rem .75rem; border: 1px solid var(--line); border-radius: .375rem; background: var(--card); color: var(--text); font: inherit }
input { border-color: color-mix(in srgb, var(--muted) 70%, transparent) }
button, .button { display: inline-block; font-weight: 600; text-decoration: none; cursor: pointer; overflow-wrap: normal }
.button { padding: .25rem .625rem; font-size: .875rem }
:is(button, .button):hover { border-color: var(--muted) }
.primary { border-color: transparent; background: var(--accent); color: var(--card) } .grave { background: var(--bad) }
.actions, .facts { display: flex; flex-wrap: wrap; align-items: center; gap: .375rem .5rem }
.facts, form .actions { gap: .375rem 1rem }
.actions { margin: .5rem 0 0 } .actions:empty { display: none }
.outside { padding: .125rem .25rem; font-size: .875rem; white-space: nowrap } .outside::after { content: ' ↗' / '' }
.pager { justify-content: center; margin-top: 1rem }

.card { margin: 0 0 .75rem; padding: 1rem; border: 1px solid var(--line); border-radius: .5rem; background: var(--card) }
.card:is(.good, .waiting, .bad, .plain) { border-left: 4px solid var(--tone) }
.answer { margin-top: 1rem; font-size: 1.1875rem; line-height: 1.4 }
.tag, .notice, .warning { background: color-mix(in srgb, var(--tone) 11%, transparent); color: var(--tone) }
.tag { display: inline-block; margin-left: .375rem; padding: 0 .5rem; border-radius: 1rem; font-size: .75rem; font-weight: 600; vertical-align: .0625rem }
.notice { --tone: var(--good); margin: 0 0 1rem } .warning { margin: .5rem 0 }
.notice, .warning { padding: .625rem 1rem; border-radius: .5rem }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 19rem), 1fr)); gap: 0 1rem }
.columns .card { margin: 0 }
.rows > li + li, .last { margin-top: .75rem; padding-top: .75rem; border-top: 1px solid var(--line) }
.heading { display: flex; flex-wrap: wrap; align-items: center; justify-content: space-between; gap: .25rem .5rem } .heading .actions { margin: 0 }

.timeline { padding-block: .25rem }
.timeline li { display: grid; grid-template-columns: 10.5rem 1fr auto; align-items: baseline; gap: 0 1rem; padding: .625rem 0 }
.timeline li + li { border-top: 1px solid var(--line) }
.timeline li > .actions, .timeline p:not(.actions) { margin: 0 }
.timeline li > div { position: relative; padding-left: 1.125rem }
.timeline li > div::before { content: ''; position: absolute; top: .5rem; left: 0; width: .5rem; height: .5rem; border-radius: 50%; background: var(--tone) }
.timeline :is(.payment, .refund, .dispute, .subscription) .title { font-weight: 600 }
.timeline .event .title { color: var(--muted); font-size: .875rem } .timeline .event.plain > div::before { background: var(--line) }

.narrow { max-width: 36rem; margin: 0 auto; padding: 1.5rem }
.effects { padding-left: 1.25rem; list-style: disc } .effects li { margin: .25rem 0 }
.field { margin: 1rem 0; padding: 0; border: 0 }
.field > :is(label[for], legend) { padding: 0; font-weight: 600 }
.field > :is(label, input) { display: block; width: 100%; margin-top: .25rem }

.tiles { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: .75rem; margin-top: 1rem }
.tiles .card, .tiles h2 { margin: 0 } .tiles h2 { color: var(--muted); font-size: .875rem }
.figure { font-size: 1.5rem; font-weight: 700; line-height: 1.25 }
summary { color: var(--accent); font-size: .875rem; cursor: pointer }
table { width: 100%; border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem 0; border-bottom: 1px solid var(--line); text-align: right } :is(th, td):first-child { text-align: left }
${CHART_STYLE}
.chart, .legend { color: var(--muted) }

@media (max-width: 40rem) {
  .timeline li { grid-template-columns: 1fr auto } .timeline li > div { grid-row: 2; grid-column: 1 / -1 }
  .button { padding-block: .4375rem }
  .narrow { padding: 1rem }
}
`;
