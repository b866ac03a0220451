import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { FileStates } from "../../src/reuse/file-states.ts";
import { OwnChanges } from "../../src/reuse/own-changes.ts";

const changesOver = (states) =>
  new OwnChanges(
    states,
    () => [],
    () => {},
  );

function folderOf(count) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "own-changes-")));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  for (let index = 0; index < count; index++) writeFileSync(join(cwd, `${index}.txt`), "old");
  return cwd;
}

test("a file that a child writes during the first scan of a tree counts in that tree's state", async () => {
  const cwd = folderOf(1000);

  // The write begins as soon as the scan has looked at its first file.
  const states = new FileStates();
  let first;
  let writing;
  const changes = changesOver({
    of(path) {
      if (!first) {
        first = path;
        const write = async () => writeFileSync(path, "new");
        writing = Promise.resolve().then(() => changes.watch({ by: "child", since: 0 }, [path], write));
      }
      return states.of(path);
    },
  });
  await changes.scan(cwd);
  await writing;

  expect(changes.writes()).toMatchObject([{ by: "child", path: first }]);
  expect(await changes.scan(cwd)).toBe(await changesOver(new FileStates()).scan(cwd));
});

test("a file that a child makes after the tree was listed counts in the state that the scan gives", async () => {
  const cwd = folderOf(1000);
  const made = join(cwd, "made.txt");
  let hasBegun = false;
  const states = new FileStates();
  const changes = changesOver({
    of(path) {
      if (!hasBegun) {
        hasBegun = true;
        void changes.watch({ by: "child", since: 0 }, [made], async () => writeFileSync(made, "new"));
      }
      return states.of(path);
    },
  });
  const state = await changes.scan(cwd);
  expect(changes.writes()).toMatchObject([{ path: made }]);
  expect(state).toBe(await changesOver(new FileStates()).scan(cwd));
});

test("a write that comes after a scan is undone from the tree as it is by then", async () => {
  const cwd = folderOf(2);
  const changes = changesOver(new FileStates());
  const [state, at] = [await changes.scan(cwd), changes.now()];
  const path = join(cwd, "0.txt");
  await changes.watch({ by: "child", since: at }, [path], async () => writeFileSync(path, "newer"));
  expect(changes.treesBackTo(cwd, at, () => true)).toContain(state);
  expect(changes.treesBackTo(cwd, at, () => false)).not.toContain(state);
});
