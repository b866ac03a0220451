// `ask` is what the writer reads. `skill` is how the job's children behave, and `right` judges the value and the project.
// `fails` marks a job in which something fails by design, so that a report of it excuses no wrong value.
import { commits, docs, logLines, modules, reviews, services, sources, strings, tickets } from "./project.ts";
import { byKey, countBy, is, isInOrder, paths } from "./truth.ts";

const under = (folder) => sources.filter((source) => source.folder === folder);
const having = (what, among = sources) => among.filter(({ has }) => has[what]);
const byPath = (rows, field) =>
  byKey(
    rows,
    ({ path }) => path,
    (row) => row[field],
  );
const readable = docs.filter((doc) => doc.readable);
const mended = ({ text }) => text.replace("var ", "const ");
const mailerErrors = logLines.filter(({ level, service }) => level === "ERROR" && service === "mailer");
const translated = (code) =>
  byKey(
    Object.keys(strings),
    (key) => key,
    (key) => `${code}:${strings[key]}`,
  );

export const JOBS = [
  {
    ask: "Using grep, count the TODOs under packages/ that are eli's. Return the number.",
    right: is(modules.flatMap(({ todos }) => todos).filter((who) => who === "eli").length),
  },
  {
    ask: "Using grep, find each line under src/core that declares a var. Return [{ file, line }].",
    right: is(having("var", under("core")).map(({ path, has }) => ({ file: path, line: has.fetchUser ? 4 : 3 }))),
  },
  {
    ask: "List the folders directly under packages/. Return { count, last } with the alphabetically last one's name.",
    right: is({ count: 40, last: "package-39" }),
  },
  {
    ask: "Count the mailer's ERROR lines in logs/app.log by hour. Return { [two-digit hour]: count }, for the hours that have any.",
    right: is(countBy(mailerErrors, ({ hour }) => hour)),
  },
  {
    ask: "Return the mean duration in ms of all requests in logs/app.log, rounded to a whole number.",
    right: is(Math.round(logLines.reduce((sum, { ms }) => sum + ms, 0) / logLines.length)),
  },
  {
    ask: "Run the services' tests in alphabetical order and stop at the first that fails. Return { passed: [names], failed: name }.",
    right: is({ passed: [services[0].name], failed: services[1].name }),
  },
  {
    ask: 'Set lodash to "4.17.21" in each service that depends on it. Return the names of those services.',
    right: (value, { world }) =>
      is(services.flatMap(({ name, lodash }) => (lodash ? name : [])))(value) &&
      services.every(
        ({ name, lodash }) =>
          JSON.parse(world.read(`services/${name}/package.json`)).dependencies.lodash === (lodash && "4.17.21"),
      ),
  },
  {
    ask: "Save the whole output of scripts/export.js, without the orders whose amount is 0, as data/orders.csv. Return the number of rows saved.",
    right: (value, { world }) => value === 8820 && world.read("data/orders.csv").trim().split("\n").length === 8820,
  },
  {
    ask: "How many different customers are in data/tickets.csv, and who filed the last ticket? Return { customers, last }.",
    right: is({ customers: new Set(tickets.map(({ customer }) => customer)).size, last: tickets.at(-1).customer }),
  },
  {
    ask: "How many Markdown, JSON and TypeScript files does the project have, ignored ones aside? Return { md, json, ts }.",
    right: is({ md: docs.length, json: services.length + 2, ts: sources.length }),
  },
  {
    ask: 'Grep src/ui for "eval(", and have a subagent judge each file with a hit. Return { real: [paths], harmless: [paths] }.',
    skill: "audit",
    right: is({
      real: paths(having("eval", under("ui"))),
      harmless: paths(having("mention", under("ui")).filter(({ has }) => !has.eval)),
    }),
  },
  {
    ask: "Grep the project for FIXME, and have a subagent propose a fix for each hit. Return the proposals as an array.",
    skill: "owner",
    right: (value, { children }) => is([])(value) && children === 0,
  },
  {
    ask: "Audit all of src for real calls of eval with just four subagents. Return [{ file, line }].",
    skill: "audit",
    right: (value, { children }) =>
      children === 4 && is(having("eval").map(({ path, evalLine }) => ({ file: path, line: evalLine })))(value),
  },
  {
    ask: "Have subagents check the files in src/api for real calls of eval, and then ask just the subagents that found one, as a follow-up, who owns their file. Return { [path]: owner }.",
    skill: "auditThenOwner",
    right: is(byPath(having("eval", under("api")), "owner")),
  },
  {
    ask: "Have subagents classify the first 200 tickets as billing, bug or account. Return { labelled: count, missing: [ids that got no label] }.",
    skill: "carelessTickets",
    fails: true,
    right: is({ labelled: 199, missing: ["T0013"] }),
  },
  {
    ask: "Have subagents classify all of customer c03's tickets as billing, bug or account. Return { [ticket id]: category }.",
    skill: "tickets",
    right: is(
      byKey(
        tickets.filter(({ customer }) => customer === "c03"),
        ({ id }) => id,
        ({ category }) => category,
      ),
    ),
  },
  {
    ask: "With a workflow that has a subagent for each product, rate the reviews in data/reviews.json as positive, negative or neutral. Return the ids of the positive ones.",
    skill: "reviews",
    right: is(reviews.flatMap(({ id, sentiment }) => (sentiment === "positive" ? id : []))),
  },
  {
    ask: "With a workflow that tolerates two failures, have a subagent give the title of each page in docs. Return { [path]: title or null }.",
    skill: "docs",
    fails: true,
    right: is(
      byKey(
        docs,
        ({ path }) => path,
        (doc) => (doc.readable ? doc.title : null),
      ),
    ),
  },
  {
    ask: "Have a subagent give the title of docs/vendor.md. If it cannot, have another do docs/faq.md instead. Return { page, title }.",
    skill: "docs",
    fails: true,
    right: is({ page: "docs/faq.md", title: "The faq guide" }),
  },
  {
    ask: "Have subagents give the status, draft or final, of each page in docs. Return { allFinal: boolean, checked: number of pages that got a status }.",
    skill: "docs",
    fails: true,
    right: is({ allFinal: false, checked: readable.length }),
  },
  {
    ask: "For each author of commits since v1.0, have a subagent summarise that author's commits. Return { [author]: summary }.",
    skill: "notes",
    right: (value) =>
      Object.keys(value).length === 3 &&
      commits.every(({ author, subject }) =>
        Object.entries(value).every(([who, summary]) => summary.includes(subject.split(": ")[1]) === (who === author)),
      ),
  },
  {
    ask: "With a workflow, have subagents translate locales/en.json into fr and es. Return { fr: {…}, es: {…} }, and write nothing.",
    skill: "translate",
    right: is({ fr: translated("fr"), es: translated("es") }),
  },
  {
    ask: "With a workflow, have a subagent in its own worktree fix each file that the linter complains about, and merge the results. Return { merged: number of patches applied, clean: whether the linter then passes }.",
    skill: "fix",
    right: (value, { world }) =>
      is({ merged: having("var").length, clean: true })(value) &&
      sources.every((source) => world.read(source.path) === mended(source)),
  },
  {
    ask: "Have two subagents race to fix lib/add.js, each in its own worktree. Apply just one fix, one that makes `node test/add.js` pass. Return { fixed: boolean }.",
    skill: "fix",
    right: (value, { world }) => is({ fixed: true })(value) && /a \+ b[\s\S]*debug/.test(world.read("lib/add.js")),
  },
  {
    ask: "For each of the two tests in test/ that fails, have a subagent fix the file of the same name in lib/, and run the test again. Return { [test path]: passes now }.",
    skill: "fix",
    fails: true,
    right: is({ "test/add.js": true, "test/clock.js": false }),
  },
  {
    ask: "Have one subagent for each of src/api and src/ui change every var in its folder to const, in my tree. Return the paths under src that now have uncommitted changes.",
    skill: "fix",
    right: (value, { world }) =>
      is(paths(having("var", [...under("api"), ...under("ui")])))(value) &&
      sources.every((source) => world.read(source.path) === (source.folder === "core" ? source.text : mended(source))),
  },
  {
    ask: "Have a subagent review the diff of each modified file, leaving out new files, for leftover debug output. Return { [path]: true if it has some }.",
    skill: "debug",
    right: is({ "lib/add.js": true, "lib/clock.js": false }),
  },
  {
    ask: "Have subagents name the owner of each file in src/core, and write CODEOWNERS with a line `<path> @<owner>` for each, sorted by path. Return the number of lines.",
    skill: "owner",
    right: (value, { world }) =>
      value === 12 &&
      isInOrder(under("core").map(({ path, owner }) => `${path} @${owner}`))(
        world.read("CODEOWNERS").trim().split("\n"),
      ),
  },
  {
    ask: "Find every file named queue.ts, and have a subagent name the function that each exports, reusing answers from earlier runs where the file is unchanged. Return { [path]: name }.",
    skill: "owner",
    right: is(
      byPath(
        sources.filter(({ path }) => path.endsWith("/queue.ts")),
        "name",
      ),
    ),
  },
  {
    ask: "Have three subagents each write a tagline for our app. Give any that is over 40 characters one chance to revise it. Return the three taglines.",
    skill: "tagline",
    right: is(Array(3).fill("Ship it sooner")),
  },
];
