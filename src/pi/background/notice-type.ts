export const RESULT_NOTICE = "codemode-result";
