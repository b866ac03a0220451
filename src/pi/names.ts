export const TOOL_NAME = "codemode";
export const CONSOLE_ENTRY = "codemode-console";
export const FLEET_SHORTCUT = "alt+a";
/** Not alt+z, which is the editor's undo under WSL. */
export const BACKGROUND_SHORTCUT = "alt+g";
export const SHARED_VALUE = "codemode-value";
export const RESULT_NOTICE = "codemode-result";
