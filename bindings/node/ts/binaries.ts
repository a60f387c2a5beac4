import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

/** The path of a native file: in this package if it was built from source, else in this platform's package. */
export function binary(name: string): string {
  const built = fileURLToPath(new URL(`../native/${name}`, import.meta.url));
  if (existsSync(built)) return built;
  const platformPackage = `sayso-guard-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${platformPackage}/native/${name}`);
  } catch (cause) {
    const why = "optional dependencies were left out, or sayso has no build for this platform";
    throw new Error(`${platformPackage} is not installed: ${why}`, { cause });
  }
}

export function saysoProgram(): string {
  return binary(process.platform === "win32" ? "sayso.exe" : "sayso");
}
