// npm packs only what is inside the package's folder.
import { copyFileSync } from "node:fs";
import { join } from "node:path";

export const LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"];

const root = join(import.meta.dirname, "..");
for (const file of LICENSES) copyFileSync(join(root, "../..", file), join(root, file));
