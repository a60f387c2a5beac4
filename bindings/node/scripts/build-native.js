// Builds the command and the addon for this machine into native/. SAYSO_CARGO_PROFILE=dev skips optimisation.
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";

const root = join(import.meta.dirname, "..");
const profile = process.env.SAYSO_CARGO_PROFILE ?? "release";
const build = `build --locked -p sayso-cli -p sayso-node --profile ${profile} --message-format json-render-diagnostics`;
const output = execFileSync(process.env.CARGO ?? "cargo", build.split(" "), {
  cwd: root,
  encoding: "utf8",
  maxBuffer: Infinity,
  stdio: ["ignore", "pipe", "inherit"],
});
const artifacts = output.trim().split("\n").map((line) => JSON.parse(line));
const command = artifacts.find((artifact) => artifact.executable).executable;
const libraries = artifacts.find((artifact) => artifact.target?.name === "sayso_node").filenames;

const native = join(root, "native");
rmSync(native, { recursive: true, force: true });
mkdirSync(native);
copyFileSync(command, join(native, basename(command)));
copyFileSync(libraries.find((file) => /\.(so|dylib|dll)$/.test(file)), join(native, "sayso.node"));
