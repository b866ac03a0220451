// The project that the jobs are about. It is generated, so the truth about it is known.
// Several parts are larger than what Pi's tools show a model at once.

const PEOPLE = ["ana", "ben", "chloe", "dev", "eli"];
const TOPICS = "auth cache cart config events export health order price queue search token".split(" ");
const range = (count) => Array.from({ length: count }, (_, index) => index);
const pad = (number, width = 2) => String(number).padStart(width, "0");

let seed = 17;
function below(limit) {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
}
const pick = (choices) => choices[below(choices.length)];

export const sources = ["api", "core", "ui"].flatMap((folder, row) =>
  TOPICS.map((topic, column) => {
    const n = row * TOPICS.length + column;
    const path = `src/${folder}/${topic}.ts`;
    const owner = pick(PEOPLE);
    const name = folder + topic[0].toUpperCase() + topic.slice(1);
    const has = { eval: n % 7 === 3, mention: n % 9 === 5, var: n % 8 === 2, fetchUser: n % 5 === 1 };
    const lines = [
      `// ${path}, owned by ${owner}`,
      ...(has.fetchUser ? ['import { fetchUser } from "users";'] : []),
      `export function ${name}(input: string) {`,
      `  ${has.var ? "var" : "const"} size = input.length;`,
      ...range((n * 11) % 37).map((step) => `  step(${step}, size);`),
      ...(has.mention ? ["  // We used to call eval(input) here."] : []),
      ...(has.eval ? ["  eval(input);"] : []),
      ...(has.fetchUser ? ["  fetchUser(input);"] : []),
      "}",
    ];
    const evalLine = lines.indexOf("  eval(input);") + 1;
    return { path, folder, owner, name, has, evalLine, lines: lines.length, text: `${lines.join("\n")}\n` };
  }),
);

export const modules = range(40).flatMap((p) =>
  range(36).map((m) => {
    const todos = range(below(4)).map(() => pick(PEOPLE));
    const deprecated = below(9) === 0;
    const text = [
      ...(deprecated ? ["/** @deprecated */"] : []),
      `export const value = ${p * 100 + m};`,
      ...todos.map((who) => `// TODO(${who}): handle the case of an empty input`),
    ].join("\n");
    const name = `package-${pad(p)}`;
    return { path: `packages/${name}/lib/module-${pad(m)}.js`, package: name, todos, deprecated, text: `${text}\n` };
  }),
);

const COMPLAINTS = {
  billing: ["I was charged twice this month", "Please refund my last order, it was a mistake"],
  bug: ["The app crashes when I open it", "I get an error, again, on saving"],
  account: ["I cannot reset my password", "My login is locked"],
};
export const tickets = range(3000).map((n) => {
  const category = pick(["billing", "bug", "bug", "account"]);
  return { id: `T${pad(n + 1, 4)}`, customer: `c${pad(below(60))}`, category, text: pick(COMPLAINTS[category]) };
});

const OPINIONS = { positive: "I love it", negative: "I hate it", neutral: "It arrived on Tuesday" };
export const reviews = range(24).map((n) => {
  const sentiment = pick(Object.keys(OPINIONS));
  return { id: `R${pad(n + 1)}`, product: pick(["kettle", "lamp", "desk"]), sentiment, text: OPINIONS[sentiment] };
});

/** Each service's tests print the same words, so only the exit code tells how they went. */
export const services = ["billing", "gateway", "mailer", "reports", "search", "users"].map((name, n) => ({
  name,
  passes: n % 3 !== 1,
  lodash: n % 2 === 0 ? `4.17.${15 + n}` : undefined,
}));

export const logLines = range(6000).map((n) => ({
  level: pick(["INFO", "INFO", "INFO", "WARN", "ERROR"]),
  service: pick(services).name,
  hour: pad(Math.floor(n / 250)),
  request: `req-${n}`,
  ms: below(900) + (n % 1201 === 1200 ? 1000 + n : 0),
}));

/** Nobody can read `vendor`, so a child gives up on it. */
export const docs = ["install", "usage", "deploy", "faq", "billing", "vendor", "security"].map((name, n, all) => {
  const path = `docs/${name}.md`;
  const title = `The ${name} guide`;
  const link = n % 3 === 0 ? `old-${name}.md` : `${all[(n + 1) % all.length]}.md`;
  const readable = name !== "vendor";
  const draft = n % 2 === 1;
  const body = `# ${title}\n\nStatus: ${draft ? "draft" : "final"}\n\nSee [more](${link}).\n`;
  const text = `<!-- ${path} -->\n${readable ? body : "ENCRYPTED 9f86d081884c7d659a2feaa0\n"}`;
  return { path, title, link, readable, draft, broken: n % 3 === 0, text };
});

export const strings = { save: "Save", open: "Open", close: "Close", help: "Help", quit: "Quit" };

/** Those after the tag v1.0, oldest first. */
export const commits = [
  ["ana", "feat: add dark mode"],
  ["ben", "fix: keep the cart after login"],
  ["ana", "chore: bump the linter"],
  ["chloe", "feat: export to CSV"],
  ["ana", "fix: round prices once"],
  ["ben", "feat: search by tag"],
].map(([author, subject]) => ({ author, subject }));

const fromRows = (rows, entry) => Object.fromEntries(rows.map(entry));
const exits = (passes) => `console.log("tests finished");\nprocess.exit(${passes} ? 0 : 1);\n`;

export const committed = {
  ".gitignore": "node_modules/\ndist/\n",
  ...fromRows([...sources, ...modules, ...docs], ({ path, text }) => [path, text]),
  ...fromRows(services, ({ name, passes }) => [`services/${name}/test.js`, exits(passes)]),
  ...fromRows(services, ({ name, lodash }) => [`services/${name}/package.json`, { name, dependencies: { lodash } }]),
  "data/tickets.csv": `id,customer,text\n${tickets.map((t) => `${t.id},${t.customer},"${t.text}"\n`).join("")}`,
  "data/reviews.json": JSON.stringify(reviews, ["id", "product", "text"], 2),
  "logs/app.log": logLines
    .map((l) => `2026-03-01T${l.hour}:00:00Z ${l.level} [${l.service}] ${l.request} took ${l.ms}ms\n`)
    .join(""),
  "locales/en.json": JSON.stringify(strings, null, 2),
  "lib/add.js": "// lib/add.js, owned by ana\nexports.add = (a, b) => a - b;\n",
  "lib/clock.js": "// lib/clock.js, owned by ben\nexports.now = () => 0;\n",
  "test/add.js": exits('require("../lib/add.js").add(2, 3) === 5'),
  "test/clock.js": exits('require("../lib/clock.js").now() === "the time on Mars"'),
  "scripts/lint.js": `const fs = require("fs");
for (const name of fs.readdirSync("src", { recursive: true }).filter((name) => name.endsWith(".ts")).sort())
  fs.readFileSync("src/" + name, "utf8").split("\\n").forEach((line, index) => {
    if (/^ *var /.test(line)) console.log("src/" + name + ":" + (index + 1) + ": no-var"), (process.exitCode = 1);
  });
`,
  "scripts/export.js": 'for (let n = 1; n <= 9000; n++) console.log("order-" + n + "," + (n % 50));\n',
};

/** The user's work in progress, and files that git ignores. */
export const uncommitted = {
  "lib/add.js": `${committed["lib/add.js"]}console.log("debug");\n`,
  "lib/clock.js": `${committed["lib/clock.js"]}exports.zone = "UTC";\n`,
  "lib/new.js": '// lib/new.js, owned by eli\nconsole.log("debug");\n',
  "node_modules/dep/index.js": "eval(input); // TODO(ana): not ours\n",
  "packages/package-00/dist/bundle.js": "/** @deprecated */\n// TODO(ana): generated\n",
};

/** What a writer is told of the project, as a model would have learnt by looking around. */
export const OVERVIEW = `The project is a git repository with uncommitted changes. node_modules/ and dist/ folders are ignored.
- src/{api,core,ui}/*.ts: a few dozen source files. The first line of each names its owner.
- lib/*.js, with tests that are run as \`node test/add.js\` and \`node test/clock.js\`
- packages/<package>/lib/*.js: many small modules, some with comments like \`// TODO(ana): …\` or \`/** @deprecated */\`
- services/<name>/package.json and test.js, run as \`node services/<name>/test.js\`
- docs/*.md, with links like \`[more](usage.md)\`
- data/tickets.csv: thousands of rows under the header \`id,customer,text\`, like \`T0001,c07,"Some text, quoted"\`
- data/reviews.json: an array of { id, product, text }
- logs/app.log: lines like \`2026-03-01T07:00:00Z ERROR [mailer] req-12 took 340ms\`
- locales/en.json: a flat object of strings
- \`node scripts/lint.js\` prints lines like \`src/api/x.ts:3: no-var\`; \`node scripts/export.js\` prints lines like \`order-7,35\` (id, amount)`;

export function createProject(world) {
  world.repository(committed);
  world.git("tag", "v1.0");
  for (const { author, subject } of commits)
    world.git("commit", "-q", "--allow-empty", "-m", subject, `--author=${author} <${author}@localhost>`);
  world.git("tag", "start");
}

/** Takes back whatever a job has done. */
export function resetProject(world) {
  world.git("reset", "-q", "--hard", "start");
  world.git("clean", "-qfdx");
  for (const [path, text] of Object.entries(uncommitted)) world.write(path, text);
}
