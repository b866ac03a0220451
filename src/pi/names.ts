export const TOOL_NAME = "codemode";
export const CONSOLE_ENTRY = "codemode-console";
export const FLEET_SHORTCUT = "alt+a";
/** Not alt+z, which is the editor's undo under WSL. */
export const BACKGROUND_SHORTCUT = "alt+g";
/** Not the fleet's ctrl+k, which deletes text in a dialog that takes some. */
export const CANCEL_KEY = "alt+x";
export const SHARED_VALUE = "codemode-value";
export const RESULT_NOTICE = "codemode-result";
