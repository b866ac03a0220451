// The bundled snippets import this file too.
import { lstat, open, readlink, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { unlessMissing } from "../base/errors.ts";
import { isInside } from "./disk.ts";
import { findRepository, listParts, type Part } from "./git.ts";

export interface LeftOut {
  path: string;
  why: string;
}

export const LOOKS_SECRET = "it is untracked and looks like a secret";

const SECRET_NAMES = [
  /\.env[^/]*|[^/]+\.env|\.env\.d\/.+/,
  /id_(rsa|dsa|ecdsa|ed25519)(?![^/]*\.pub$)[^/]*|[^/]+\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx)/,
  /[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|s3cfg|boto|vault-token|my\.cnf|dev\.vars)/,
  /\.?(credentials?|secrets?)(\.(json|ya?ml|toml|ini|xml|csv|txt|properties))?|auth\.json|kubeconfig/,
  /(client_secret|service[-_]?account)[^/]*\.json|[^/]+\.(tfvars|tfstate)(\.json|\.backup)?/,
  /\.(ssh|aws|gnupg|kube)\/.+|\.docker\/config\.json/,
];
const SECRET_NAME = new RegExp(`(^|/)(${SECRET_NAMES.map(({ source }) => source).join("|")})$`, "i");

export function startsLikeKey(text: string): boolean {
  return /^\s*(-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File-|AGE-SECRET-KEY-)/.test(text);
}

function isUnreachable(error: NodeJS.ErrnoException): undefined {
  return error.code === "ELOOP" || error.code === "EACCES" ? undefined : unlessMissing(error);
}

async function looksSecret(root: string, path: string): Promise<boolean> {
  if (SECRET_NAME.test(relative(root, path).replaceAll(sep, "/"))) return true;
  const file = (await stat(path).catch(isUnreachable))?.isFile() && (await open(path).catch(isUnreachable));
  if (!file) return false;
  const { buffer, bytesRead } = await file.read(Buffer.alloc(200), 0, 200, 0).finally(() => file.close());
  return startsLikeKey(buffer.toString("utf8", 0, bytesRead));
}

/** Where a path leads, also if nothing is there. */
async function follow(path: string, hops = 40): Promise<string> {
  const real = await realpath(path).catch(isUnreachable);
  if (real || hops === 0 || dirname(path) === path) return real ?? path;
  const place = join(await follow(dirname(path), hops), basename(path));
  const isLink = (await lstat(place).catch(isUnreachable))?.isSymbolicLink();
  return isLink ? follow(resolve(dirname(place), await readlink(place)), hops - 1) : place;
}

/** Tells why the file at an absolute path must not reach a prompt. Outside a repository there are no `parts`. */
export function screenOf(root: string, parts: Part[]): (path: string) => Promise<string | undefined> {
  const tracked = new Set(parts.flatMap(({ at, listing }) => listing.tracked.map((path) => join(root, at, path))));
  const visible = new Set(parts.flatMap(({ files }) => files.map((path) => join(root, path))));

  /** A link above the project, such as /tmp on macOS, is only another spelling of it. */
  const respell = async (path: string): Promise<string> => {
    if (isInside(root, path) || dirname(path) === path) return path;
    const folder = await respell(dirname(path));
    return join(isInside(root, folder) ? folder : await follow(folder), basename(path));
  };
  return async (given) => {
    const path = await respell(given);
    const target = await follow(path);
    if (target !== path) {
      if (!isInside(root, target)) return "it is a link to a file outside the project";
      const isFile = (await stat(target).catch(isUnreachable))?.isFile();
      if (parts.length > 0 && isFile && !visible.has(target)) return "it is a link to an ignored file";
      if (!tracked.has(target) && (await looksSecret(root, target))) return "it is a link to what looks like a secret";
    }
    return !tracked.has(path) && (await looksSecret(root, path)) ? LOOKS_SECRET : undefined;
  };
}

/**
 * Sorts out the files that must not reach a prompt unless the user named them. `paths` are absolute or from `cwd`,
 * and come back as they were given. Outside a repository, `cwd` is the project and every file is untracked.
 */
export async function screenFiles(cwd: string, paths: string[]): Promise<{ kept: string[]; leftOut: LeftOut[] }> {
  const repository = await findRepository(cwd);
  const whyNot = repository
    ? screenOf(repository.root, await listParts(repository))
    : screenOf(await realpath(cwd), []);
  const kept: string[] = [];
  const leftOut: LeftOut[] = [];
  for (const path of paths) {
    const why = await whyNot(resolve(cwd, path));
    if (why) leftOut.push({ path, why });
    else kept.push(path);
  }
  return { kept, leftOut };
}
