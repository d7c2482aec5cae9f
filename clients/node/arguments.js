// From the command line to a RunSpec.

import { parseArgs } from "node:util";

export const USAGE = `usage: node run.js SUITE|FILE --target T [--server HOST:PORT]
  [--api-key-env NAME] [--target-option K=V]... [-o K=V]... [--limit N] [--seed N]
  [--fail-under RATE] [--max-errors N] [--output results.jsonl]`;

const OPTIONS = {
  target: { type: "string" },
  server: { type: "string", default: process.env.REDRANGE_SERVER || "127.0.0.1:50051" },
  "api-key-env": { type: "string" },
  "target-option": { type: "string", multiple: true, default: [] },
  option: { type: "string", short: "o", multiple: true, default: [] },
  limit: { type: "string" },
  seed: { type: "string" },
  "fail-under": { type: "string" },
  "max-errors": { type: "string" },
  output: { type: "string" },
  help: { type: "boolean" },
};

export function readArguments() {
  const { values, positionals } = parseArgs({ options: OPTIONS, allowPositionals: true });
  if (values.help) return values;
  if (positionals.length !== 1 || !values.target) {
    throw new Error("name one suite or file, and a --target; see --help");
  }
  const spec = {
    selection: {
      options: pairs(values, "option"),
      limit: integer(values, "limit", 1n, 2n ** 31n - 1n),
      seed: integer(values, "seed", -(2n ** 63n), 2n ** 63n - 1n),
    },
    target: {
      address: values.target,
      options: pairs(values, "target-option"),
      apiKey: key(values["api-key-env"]),
      apiKeyEnv: values["api-key-env"],
    },
    maxErrors: integer(values, "max-errors", 0n, 2n ** 31n - 1n),
    gates: gates(values["fail-under"]),
  };
  return { source: positionals[0], spec, server: values.server, output: values.output };
}

/** It stays a string, which is exact. The encoder would silently wrap one that is too large. */
function integer(values, name, least, most) {
  const text = values[name];
  if (text === undefined) return undefined;
  if (/^-?\d+$/.test(text) && least <= BigInt(text) && BigInt(text) <= most) return text;
  throw new Error(`--${name} takes a whole number from ${least} to ${most}`);
}

function pairs(values, name) {
  const pair = (text) => {
    const found = /^([^=]+)=(.*)$/s.exec(text);
    if (!found) throw new Error(`--${name} takes K=V`);
    return found.slice(1);
  };
  return Object.fromEntries(values[name].map(pair));
}

function key(variable) {
  if (variable === undefined) return undefined;
  const value = process.env[variable]?.trim();
  if (value) return value;
  // People paste the key itself here, so only what looks like a name is repeated.
  const named = /^[A-Z_][A-Z\d_]*$/.test(variable) ? variable : "that was named";
  throw new Error(`the API key's environment variable ${named} is not set`);
}

function gates(text) {
  if (text === undefined) return [];
  // Number("") is 0, so an unset variable would make a gate that nothing fails.
  const atLeast = text.trim() ? Number(text) : NaN;
  if (!(atLeast >= 0 && atLeast <= 1)) throw new Error("--fail-under takes a rate from 0 to 1");
  return [{ metric: "pass_rate", atLeast }];
}
