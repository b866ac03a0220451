// The keyboard and the editor, on both releases of Pi.
import type { ExtensionAPI, ExtensionContext } from "@mariozechner/pi-coding-agent";
import { type Editor, getKeybindings, isKeyRelease, type TUI } from "@mariozechner/pi-tui";
import { IS_LEGACY, modeOf } from "../compat/session.ts";

/** Returns whether it has taken the line. */
type TakeLine = (text: string, ctx: ExtensionContext) => boolean;

/** Undefined while a dialog, an overlay or a completion list is waiting for the keyboard. */
export function editorWithKeyboard(tui: TUI): Partial<Editor> | undefined {
  const focused: Partial<Editor> | null =
    Reflect.get(tui, "getFocusedComponent")?.call(tui) ?? Reflect.get(tui, "focusedComponent");
  return focused?.getText && !focused.isShowingAutocomplete?.() ? focused : undefined;
}

function submits(key: string, editor: Partial<Editor>): boolean {
  const keys = getKeybindings();
  if (isKeyRelease(key)) return false;
  if (keys.matches(key, "app.message.followUp")) return true;
  const cursor = editor.getCursor?.();
  // After a backslash, Enter begins a new line.
  return (
    keys.matches(key, "tui.input.submit") && !(cursor && editor.getLines?.()[cursor.line]?.[cursor.col - 1] === "\\")
  );
}

function takeAtTheKeyboard(ctx: ExtensionContext, take: TakeLine): () => void {
  let screen: TUI | undefined;
  // Only a widget is handed the screen.
  ctx.ui.setWidget("codemode-input", (tui) => {
    screen = tui;
    return { render: () => [], invalidate() {} };
  });
  ctx.ui.setWidget("codemode-input", undefined);
  return ctx.ui.onTerminalInput((key) => {
    const editor = screen && editorWithKeyboard(screen);
    if (!editor || !submits(key, editor)) return undefined;
    const text = ctx.ui.getEditorText().trim();
    if (!take(text, ctx)) return undefined;
    editor.addToHistory?.(text);
    ctx.ui.setEditorText("");
    screen?.requestRender();
    return { consume: true };
  });
}

/** Offers `take` each line that a person submits in the terminal, before the model can get it. */
export function onTypedLine(pi: ExtensionAPI, take: TakeLine): void {
  pi.on("input", ({ text, source }, ctx) => ({
    action: source === "interactive" && modeOf(ctx) === "tui" && take(text, ctx) ? "handled" : "continue",
  }));
  if (!IS_LEGACY) return;
  // 0.73 queues what is typed while it writes a summary, and sends it on without the input hook.
  // It does not tell when a summary fails, so the listener stays for the session.
  let stopListening: (() => void) | undefined;
  const listen = (_event: unknown, ctx: ExtensionContext): undefined => {
    stopListening?.();
    if (modeOf(ctx) === "tui") stopListening = takeAtTheKeyboard(ctx, take);
  };
  pi.on("session_before_compact", listen);
  pi.on("session_before_tree", listen);
}
