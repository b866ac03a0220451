// Bundled alone, and loaded only into a snippet that touches `z`.
export { z } from "zod";
