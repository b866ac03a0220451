// Providers' prompt caches, by their documented rules. A request is a list of blocks: { text, role, marked }.
import { createHash } from "node:crypto";

export const tokensOf = (text) => text.length / 4;
/** Prices as multiples of plain input. */
export const READ = 0.1;
export const OUTPUT = 5;
const SHORTEST = 1024;
const LIFETIME_MS = 5 * 60_000;

/** Each piece's prefix: its name, and its length in tokens. */
function prefixes(salt, pieces) {
  const hash = createHash("sha256").update(salt);
  let tokens = 0;
  return pieces.map((piece) => {
    tokens += tokensOf(piece.text);
    return {
      ...piece,
      tokens,
      id: hash
        .update(JSON.stringify([piece.role, piece.text]))
        .copy()
        .digest("hex"),
    };
  });
}

function store() {
  const usedAt = new Map();
  return {
    has: ({ id }) => Date.now() - (usedAt.get(id) ?? 0) < LIFETIME_MS,
    keep(entries) {
      for (const { id } of entries) usedAt.set(id, Date.now());
    },
  };
}

/** `begin` is called when the answer begins: no entry exists before that. */
function outcome(cache, all, candidates, toWrite) {
  const hit = candidates.filter(cache.has).sort((a, b) => b.tokens - a.tokens)[0];
  const read = hit?.tokens ?? 0;
  const written = toWrite.filter(({ tokens }) => tokens >= SHORTEST && tokens >= read);
  const write = Math.max(read, written.at(-1)?.tokens ?? 0) - read;
  const plain = all.at(-1).tokens - read - write;
  return { plain, read, write, begin: () => cache.keep(hit ? [hit, ...written] : written) };
}

/** OpenAI says only that some requests miss past about 15 a minute. Here each further 15 bring in one more machine. */
function router() {
  const seen = new Map();
  return ({ key, blocks }) => {
    const route = `${key} ${blocks.reduce((start, { text }) => (start + text).slice(0, 1024), "")}`;
    const times = [...(seen.get(route) ?? []).filter((at) => Date.now() - at < 60_000), Date.now()];
    seen.set(route, times);
    return `${key} ${times.length % Math.ceil(times.length / 15)}`;
  };
}

function anthropic() {
  const cache = store();
  return ({ blocks, settings }) => {
    const all = prefixes(settings, blocks);
    const reach = all.filter((_, index) => all.slice(index, index + 21).some(({ marked }) => marked));
    return outcome(
      cache,
      all,
      reach,
      all.filter(({ marked }) => marked),
    );
  };
}

function longestPrefix() {
  const [cache, route] = [store(), router()];
  return (request) => {
    const text = request.blocks.map((block) => block.text).join("");
    // It matches in steps of 128 tokens.
    const all = prefixes(
      route(request),
      text.match(/[\s\S]{1,512}/g).map((piece) => ({ text: piece })),
    );
    return outcome(cache, all, all, all);
  };
}

function breakpoints() {
  const [cache, route] = [store(), router()];
  return (request) => {
    const all = prefixes(route(request), request.blocks);
    const marks = all.filter(({ marked }) => marked);
    if (request.explicit) return outcome(cache, all, marks, marks);
    const ends = all.filter(({ role }, index) => role !== all[index + 1]?.role);
    return outcome(cache, all, [...marks, ...ends], [...marks.slice(-3), all.at(-1)]);
  };
}

export const RULES = {
  anthropic: { title: "Anthropic", api: "anthropic-messages", write: 1.25, open: anthropic },
  openai: { title: "OpenAI before GPT-5.6", api: "openai-responses", write: 1, open: longestPrefix },
  "openai-5.6": {
    title: "OpenAI from GPT-5.6",
    api: "openai-responses",
    compat: { supportsExplicitPromptCacheMode: true },
    write: 1.25,
    open: breakpoints,
  },
};
