// What the TypeScript library adds to a tool call. Run it in a project that has sayso-guard installed.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { Guard } from "sayso-guard";

const SENTENCE = "The quarterly figures are in the shared folder, and the review is on Thursday at ten. ";
const RUNS = new Map([[SENTENCE.length, 5000], [1000, 5000], [100_000, 200], [1_000_000, 30]]);

const home = mkdtempSync(join(tmpdir(), "sayso-"));
const guard = new Guard({ home });
for (const [size, runs] of RUNS) {
  const chat = guard.conversation();
  await chat.hear("When is the review?");
  const result = SENTENCE.repeat(Math.ceil(size / SENTENCE.length)).slice(0, size);
  const search = chat.wrap("search_notes", (_input) => result);
  const times = [];
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await search({ query: "review" });
    times.push(1000 * (performance.now() - start));
  }
  const median = times.toSorted((a, b) => a - b)[runs / 2];
  console.log(`read, ${size} bytes of text: median ${median.toFixed(1)} µs`);
}
rmSync(home, { recursive: true });
