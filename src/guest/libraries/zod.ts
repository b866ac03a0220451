// Each file in this folder is built to a script of its own, which is loaded only when a snippet touches its exports.
export { z } from "zod";
