import { html } from "./html.ts";

export const STYLE = html`<style>
:root { color-scheme: light dark; --line: #8884; --dim: #666; --good: #1a7f37; --bad: #c62828; --warn: #946200; --work: #2563c9 }
@media (prefers-color-scheme: dark) { :root { --dim: #a0a0a0; --good: #57c271; --bad: #ff7b72; --warn: #e0b341; --work: #6ea8fe } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 }
h2 { font-size: 1.15rem; margin-top: 2rem; border-bottom: 1px solid var(--line) }
h3 { font-size: .85rem; margin: 1rem 0 .2rem; color: var(--dim) }
a { color: inherit }
pre { font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; margin: 0; padding: .5rem .7rem; background: #8881; border-radius: 4px }
.text { white-space: pre-wrap }
.markdown :is(h1, h2, h3) { font-size: 1rem; margin: .8rem 0 .2rem; border: 0; color: inherit }
.markdown p { margin: .4rem 0 }
.markdown > :first-child { margin-top: 0 }
.wide { overflow-x: auto }
table { border-collapse: collapse; width: 100%; overflow-wrap: break-word }
th, td { text-align: left; vertical-align: top; padding: .2rem .8rem .2rem 0; border-bottom: 1px solid var(--line) }
th, dt, .dim, .queued { color: var(--dim) }
.figure { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.run, .stage { font-weight: 600 }
.child > :first-child { padding-left: 1rem }
dl { display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); gap: .3rem 1rem; margin: 0 }
dd, ol { margin: 0 }
li + li { margin-top: .5rem }
details { border-bottom: 1px solid var(--line); padding: .4rem 0 }
summary { cursor: pointer }
.completed, .added { color: var(--good) }
.failed, .removed { color: var(--bad) }
.flawed, .aborted { color: var(--warn) }
.running, .hunk { color: var(--work) }
.lane { display: grid; grid-template-columns: 32% minmax(0, 1fr) 4rem; gap: .6rem; align-items: center; font-size: 13px }
.track { display: flex; height: .7rem }
.wait { background: var(--line) }
.work { background: currentColor; min-width: 2px }
</style>`;
