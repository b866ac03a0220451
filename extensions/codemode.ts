export { register as default } from "../src/pi/register.ts";
