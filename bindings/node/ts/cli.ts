#!/usr/bin/env node
import { spawn } from "node:child_process";
import { constants } from "node:os";

import { saysoProgram } from "./binaries.js";

const child = spawn(saysoProgram(), process.argv.slice(2), { stdio: "inherit" });

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
