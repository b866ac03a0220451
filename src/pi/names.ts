export const TOOL_NAME = "codemode";
export const CONSOLE_ENTRY = "codemode-console";
export const FLEET_SHORTCUT = "alt+a";
export const SHARED_VALUE = "codemode-value";
