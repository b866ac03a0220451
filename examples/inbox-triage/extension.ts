// Two read-only tools over the mailbox. Pi checks their input against `parameters` before `execute` runs.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { generateMailbox } from "./mailbox.ts";

const Message = Type.Object({ id: Type.String(), subject: Type.String(), body: Type.String() });

export default function mailboxTools(pi: ExtensionAPI): void {
  const messages = generateMailbox(Number(process.env.MAILBOX_SIZE ?? 2000)).map(({ id, subject, body }) => ({
    id,
    subject,
    body,
  }));
  // Callable from snippets and not declared to the model. The hint is what `readOnly` goes by.
  const shared = { exposure: "codemode", annotations: { readOnlyHint: true } } as const;
  const result = <T extends object>(value: T) => ({
    content: [{ type: "text" as const, text: JSON.stringify(value) }],
    structuredContent: value,
    details: {},
  });

  pi.registerTool({
    ...shared,
    name: "mail_list",
    label: "List mail",
    description: "One page of the overnight mail.",
    parameters: Type.Object(
      { offset: Type.Integer({ minimum: 0 }), limit: Type.Integer({ minimum: 1, maximum: 200 }) },
      { additionalProperties: false },
    ),
    outputSchema: Type.Object({ total: Type.Integer(), messages: Type.Array(Message) }),
    execute: async (_id, { offset, limit }) =>
      result({ total: messages.length, messages: messages.slice(offset, offset + limit) }),
  });

  pi.registerTool({
    ...shared,
    name: "mail_get",
    label: "Read mail",
    description: "One message, by its id.",
    parameters: Type.Object({ id: Type.String({ pattern: "^m[0-9]+$" }) }, { additionalProperties: false }),
    outputSchema: Message,
    async execute(_id, { id }) {
      const message = messages.find((each) => each.id === id);
      if (!message) throw new Error(`There is no message ${id}.`);
      return result(message);
    },
  });
}
