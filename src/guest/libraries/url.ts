// @ts-expect-error The package has no types, and nothing here needs them.
export { URL, URLSearchParams } from "whatwg-url";
