// A language model small enough to write here, in llama.cpp's GGUF format. It says one word after anything, and then ends.

export const WORD = "pong";

const WIDTH = 64;
const TYPE = { uint32: 4, int32: 5, float32: 6, string: 8, array: 9 };
const TOKEN_TYPE = { normal: 1, unknown: 2, control: 3, byte: 6 };
const ALIGNMENT = 32;
const END_TOKEN = 2;

const uint32 = (value: number): Buffer => Buffer.from(new Uint32Array([value]).buffer);
const uint64 = (value: number): Buffer => Buffer.from(new BigUint64Array([BigInt(value)]).buffer);
const floats = (values: number[]): Buffer => Buffer.from(new Float32Array(values).buffer);
const text = (value: string): Buffer => Buffer.concat([uint64(Buffer.byteLength(value)), Buffer.from(value)]);
const typed = (type: number, ...bytes: Buffer[]): Buffer => Buffer.concat([uint32(type), ...bytes]);
const list = (type: number, items: Buffer[]): Buffer => typed(TYPE.array, uint32(type), uint64(items.length), ...items);

/** With a token for each byte, any text can be read. The word is the last token. */
const TOKENS: [string, number][] = [
  ["<unk>", TOKEN_TYPE.unknown],
  ["<s>", TOKEN_TYPE.control],
  ["</s>", TOKEN_TYPE.control],
  ...Array.from({ length: 256 }, (_, byte): [string, number] => [
    `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`,
    TOKEN_TYPE.byte,
  ]),
  // This is how the tokenizer writes a space, which would otherwise take three tokens.
  ["▁", TOKEN_TYPE.normal],
  [WORD, TOKEN_TYPE.normal],
];
const WORD_TOKEN = TOKENS.length - 1;

const SETTINGS: Record<string, Buffer> = {
  "general.architecture": typed(TYPE.string, text("llama")),
  "llama.context_length": typed(TYPE.uint32, uint32(65_536)),
  "llama.block_count": typed(TYPE.uint32, uint32(1)),
  "llama.embedding_length": typed(TYPE.uint32, uint32(WIDTH)),
  "llama.feed_forward_length": typed(TYPE.uint32, uint32(WIDTH)),
  "llama.attention.head_count": typed(TYPE.uint32, uint32(1)),
  "llama.attention.layer_norm_rms_epsilon": typed(TYPE.float32, floats([1e-5])),
  "tokenizer.ggml.model": typed(TYPE.string, text("llama")),
  "tokenizer.ggml.tokens": list(
    TYPE.string,
    TOKENS.map(([token]) => text(token)),
  ),
  "tokenizer.ggml.token_type": list(
    TYPE.int32,
    TOKENS.map(([, type]) => uint32(type)),
  ),
};

interface Tensor {
  shape: number[];
  data: Buffer;
}

function matrix(rows: number, cell: (row: number, column: number) => number): Tensor {
  const cells = Array.from({ length: rows * WIDTH }, (_, index) => cell(Math.floor(index / WIDTH), index % WIDTH));
  return { shape: [WIDTH, rows], data: floats(cells) };
}

function tensors(): Record<string, Tensor> {
  const ones = { shape: [WIDTH], data: floats(Array(WIDTH).fill(1)) };
  const zeros = matrix(WIDTH, () => 0);
  // The block adds nothing, so the last token alone decides. Column 1 stands for the word, and column 0 for any other.
  const next = [WORD_TOKEN, END_TOKEN];
  const inBlock = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
  return {
    token_embd: matrix(TOKENS.length, (token, column) => Number(column === Number(token === WORD_TOKEN))),
    output: matrix(TOKENS.length, (token, column) => (token === next[column] ? 10 : 0)),
    output_norm: ones,
    "blk.0.attn_norm": ones,
    "blk.0.ffn_norm": ones,
    ...Object.fromEntries(inBlock.map((name) => [`blk.0.${name}`, zeros])),
  };
}

export function toyModel(): Buffer {
  const all = Object.entries(tensors());
  const settings = Object.entries(SETTINGS);
  const parts = [Buffer.from("GGUF"), uint32(3), uint64(all.length), uint64(settings.length)];
  for (const [key, value] of settings) parts.push(text(key), value);
  let offset = 0;
  for (const [name, { shape, data }] of all) {
    // The 0 says that the numbers are 32-bit floats. Each tensor's size is a multiple of the alignment already.
    parts.push(text(`${name}.weight`), uint32(shape.length), ...shape.map(uint64), uint32(0), uint64(offset));
    offset += data.length;
  }
  const header = Buffer.concat(parts);
  const padding = Buffer.alloc((ALIGNMENT - (header.length % ALIGNMENT)) % ALIGNMENT);
  return Buffer.concat([header, padding, ...all.map(([, { data }]) => data)]);
}
