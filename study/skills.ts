// What the scripted children can do. A skill knows nothing of the project: it works on the text that its child was shown.
// It gives `facts` for a schema and `text` for prose, or else `calls` to make first, or nothing if it cannot do the task.

const unique = (values) => [...new Set(values)];
const matches = (text, pattern) => [...text.matchAll(pattern)];

/** Facts about one thing stand alone, and are also a list of one. */
function about(records, text, more = {}) {
  return records.length > 0 ? { facts: { ...records[0], ...more, items: records }, text } : undefined;
}

function classify(shown, pattern, field, rules) {
  const label = (text) => Object.keys(rules).find((name) => rules[name].test(text));
  const rows = matches(shown, pattern).map(([, id, text]) => ({ [field]: label(text), id }));
  const labelled = rows.filter((row) => row[field]);
  const counts = Object.fromEntries(
    Object.keys(rules).map((name) => [name, labelled.filter((row) => row[field] === name).length]),
  );
  const byId = Object.fromEntries(labelled.map((row) => [row.id, row[field]]));
  return about(labelled, labelled.map((row) => row[field]).join("\n"), { ...counts, counts, byId });
}

const TICKETS = { billing: /charged|refund/, bug: /crashes|an error/, account: /password|login is/ };
const REVIEWS = { positive: /love it/, negative: /hate it/, neutral: /arrived/ };

/** Each sentence of the data, with the id that comes before it: the data's own, or a number that the snippet gave it. */
function rowsOf(idPattern, sentence) {
  return new RegExp(
    `(?:(${idPattern}|(?<![\\w-])\\d+\\b)(?:(?!${idPattern})[^\\n]|\\n *(?=["a-zA-Z]))*?)?(${sentence})`,
    "g",
  );
}

export const SKILLS = {
  audit({ files }) {
    const records = files.map(({ path, lines }) => {
      const line = lines.findIndex((text) => /^\s*eval\(/.test(text)) + 1;
      return { found: line > 0, line, file: path, reason: line > 0 ? "It calls eval." : "It has no call of eval." };
    });
    const findings = records.filter(({ found }) => found);
    const answer = about(records, findings.length > 0 ? "yes" : "no");
    return answer && { ...answer, facts: { ...records[0], findings, verdict: answer.text, items: records } };
  },
  debug({ shown, paths }) {
    const found = /^\+?\s*console\.log\("debug/m.test(shown);
    const findings = found ? [{ file: paths[0], text: 'console.log("debug")', line: 1 }] : [];
    return /exports\.|console\.log\("debug/.test(shown)
      ? { facts: { found, findings }, text: found ? "yes" : "no" }
      : undefined;
  },
  owner({ files, shown, question }) {
    if (/thank/i.test(question)) {
      const names = unique(shown.match(/\b(ana|ben|chloe|dev|eli)\b/g) ?? []);
      return about(
        names.map(() => ({ note: `Thank you, ${names.join(", ")}!` })),
        `Thank you, ${names.join(", ")}!`,
      );
    }
    const records = files.map(({ path, lines }) => {
      const [owner, name] = [/owned by (\w+)/, /function (\w+)/].map((pattern) => pattern.exec(lines.join("\n"))?.[1]);
      return { ...(/function|export/i.test(question) ? { name, owner } : { owner }), file: path };
    });
    return about(records, records.map((record) => Object.values(record)[0]).join("\n"));
  },
  auditThenOwner: (view) => (/\bown/i.test(view.question) ? SKILLS.owner : SKILLS.audit)(view),
  docs({ files, shown, question }) {
    const titles = unique(shown.match(/The \w+ guide/g) ?? []);
    const contents = `Contents\n${titles.map((title) => `- ${title}`).join("\n")}`;
    if (files.length === 0 && /contents/i.test(question))
      return about(
        titles.map(() => ({ contents })),
        contents,
      );
    const records = files.flatMap(({ path, lines }) => {
      const [title, status] = [/^# (.*)/m, /^Status: (.*)/m].map((pattern) => pattern.exec(lines.join("\n"))?.[1]);
      return title ? { title, file: path, status } : [];
    });
    return about(records, records[0]?.title, { readable: true, ok: true });
  },
  tickets: ({ shown }) =>
    classify(
      shown,
      rowsOf("T\\d{4}", "I was charged|Please refund|app crashes|get an error|reset my password|My login is"),
      "category",
      TICKETS,
    ),
  /** Like a real model with a long list, it overlooks an item. */
  carelessTickets: ({ shown }) => SKILLS.tickets({ shown: shown.replace(/T0013.*?(?=T\d{4}|$)/s, "") }),
  reviews: ({ shown }) => classify(shown, rowsOf("R\\d\\d", "I love it|I hate it|It arrived"), "sentiment", REVIEWS),
  notes({ shown }) {
    const changes = unique(matches(shown, /\b(?:feat|fix|chore): ([\w ]+\w)/g).map(([, change]) => change));
    const notes = changes.map((change) => `- ${change}`).join("\n");
    return about(
      changes.map((change) => ({ notes, change })),
      notes,
    );
  },
  translate({ shown, question, paths, tools, results }) {
    const names = { fr: "French", de: "German", es: "Spanish" };
    const code = Object.keys(names).find((each) => new RegExp(`\\b(${each}|${names[each]})\\b`).test(question));
    const pairs = matches(shown, /"(\w+)": ?"([A-Z]\w+)"/g).map(([, key, word]) => [key, `${code}:${word}`]);
    if (pairs.length === 0) return undefined;
    const translations = Object.fromEntries(pairs);
    const text = JSON.stringify(translations);
    const path = paths.find((each) => each.endsWith(`${code}.json`));
    if (path && tools.includes("write") && !results.some((result) => result.includes(path)))
      return { calls: [{ name: "write", args: { path, content: text } }] };
    return { facts: { ...translations, translations, items: pairs.map(([key, value]) => ({ key, value })) }, text };
  },
  fix({ files, tools, results }) {
    if (files.length === 0) return undefined;
    const mend = (text) => text.replace(/\bvar /g, "const ").replace("a - b", "a + b");
    const edits = files.flatMap(({ path, lines }) =>
      lines
        .filter((line) => /^\s*var |=> a - b/.test(line))
        .map((oldText) => ({ name: "edit", args: { path, edits: [{ oldText, newText: mend(oldText) }] } })),
    );
    if (edits.length > 0 && !tools.includes("edit")) return undefined;
    if (edits.length > 0 && !results.some((result) => /replaced/i.test(result))) return { calls: edits };
    // Like a real model, it claims success whether or not it has had any.
    return { facts: { done: true, summary: "Fixed." }, text: "Fixed." };
  },
  tagline({ shown, turn }) {
    const long = "The one app that helps every team to ship its work sooner";
    const tagline = turn > 0 || shown.includes(long) || /too long|shorter/i.test(shown) ? "Ship it sooner" : long;
    return { facts: { tagline }, text: tagline };
  },
};
