// After a build, writes two tarballs into the folder given: this platform's binaries, and the package without them,
// which depends on each platform's. So a user downloads the binaries of one platform only.
import { execSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

import { LICENSES } from "./copy-licenses.js";

const PLATFORMS = ["darwin-arm64", "darwin-x64", "linux-arm64", "linux-x64", "win32-x64"];

const root = join(import.meta.dirname, "..");
const destination = resolve(process.argv[2]);
const { scripts: _scripts, devDependencies: _tools, ...manifest } = JSON.parse(readFileSync(join(root, "package.json")));
const { name, version, license } = manifest;
const { platform, arch } = process;

function pack(files, fields) {
  const folder = mkdtempSync(join(tmpdir(), "sayso-"));
  for (const file of files) cpSync(join(root, file), join(folder, file), { recursive: true });
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...fields, files }, null, 2));
  execSync("npm pack", { cwd: folder, env: { ...process.env, npm_config_pack_destination: destination } });
  rmSync(folder, { recursive: true });
}

mkdirSync(destination, { recursive: true });
pack(["native", ...LICENSES], {
  name: `${name}-${platform}-${arch}`,
  version,
  license,
  description: `The binaries of ${name} for ${platform} on ${arch}`,
  os: [platform],
  cpu: [arch],
  libc: platform === "linux" ? ["glibc"] : undefined,
});
pack(["dist", "README.md", ...LICENSES], {
  ...manifest,
  optionalDependencies: Object.fromEntries(PLATFORMS.map((each) => [`${name}-${each}`, version])),
});
