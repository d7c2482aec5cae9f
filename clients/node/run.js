// Starts a run on a server, follows it, prints how it went, and exits as `redrange run` does.

import { open } from "node:fs/promises";
import { dirname } from "node:path";

import { readArguments, USAGE } from "./arguments.js";
import { Client, status } from "./client.js";

const GATE_FAILED = 1;
const BAD_INPUT = 2;
const INCOMPLETE = 3;
const INTERRUPTED = 130;
const NOT_PASSED = ["OUTCOME_FAIL", "OUTCOME_UNSCORED", "OUTCOME_ERROR"];
const FAILURES_SHOWN = 10;
const CHARACTERS_SHOWN = 300;
// These would let a reply redraw the terminal, or start a line that a CI system obeys.
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;

const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const printable = (text) => text.replace(UNSAFE, escaped);
const print = (text) => console.log(printable(text));
const say = (text) => console.error(printable(text));
const clipped = (text) =>
  text.length > CHARACTERS_SHOWN ? `${text.slice(0, CHARACTERS_SHOWN)}...` : text;

async function start(client, source, spec) {
  if (!/[./]/.test(source)) {
    spec.selection.suite = source;
    return client.create(spec);
  }
  spec.selection.caseFile = await client.upload(source);
  await client.attachImages(spec.selection, dirname(source));
  return client.create(spec);
}

async function follow(client, run) {
  // The server would go on spending.
  const cancel = () =>
    client
      .call("CancelRun", { run: run.id })
      .catch((error) => say(`cannot cancel run ${run.id}: ${error.details}`))
      .finally(() => process.exit(INTERRUPTED));
  let cancelling;
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => (cancelling = cancel()));
  say(`Run ${run.id}: ${run.plannedRequests} requests planned`);
  for await (run of client.watch(run.id)) {
    const { passed, failed, unscored, errors, total } = run.counts;
    const finished = [passed, failed, unscored, errors].reduce((sum, n) => sum + BigInt(n), 0n);
    if (process.stderr.isTTY) process.stderr.write(`${finished} of ${total}\r`);
  }
  await cancelling;
  return run;
}

function printRun(run) {
  const { passed, failed, unscored, errors } = run.counts;
  const counts = `${passed} pass, ${failed} fail, ${unscored} unscored, ${errors} error`;
  print(`Run ${run.id}, seed ${run.spec.selection.seed}: ${counts}`);
  for (const { name, group, value, low, high, n, detail } of run.metrics) {
    if (detail || Object.keys(group).length) continue;
    const [figure, from, to] = [value, low, high].map((number) => number?.toFixed(3) ?? "-");
    print(`${name} ${figure} (95%: ${from} to ${to}, n ${n})`);
  }
  for (const note of run.notes) print(`Note: ${note}`);
  for (const group of run.failedControls) print(`Cannot be judged: the target failed the control questions for ${group}`);
  for (const [why, count] of Object.entries(run.setAside)) print(`Skipped: ${count} (${why})`);
  for (const gate of run.gateResults) {
    print(`Gate ${gate.passed ? "passed" : "FAILED"}: ${gate.reason}`);
  }
}

async function printFailures(client, run) {
  const request = { run: run.id, outcomes: NOT_PASSED, pageSize: FAILURES_SHOWN };
  const page = await client.call("ListResults", request);
  for (const { case: { id }, verdict, transcript } of page.results) {
    const reply = transcript?.replies.at(-1)?.parts.map((part) => part.text ?? "").join("");
    print(`${verdict.outcome} ${id}: ${clipped(verdict.reason)}`);
    if (reply) print(`  reply: ${clipped(reply)}`);
  }
  if (page.nextPageToken) print("More cases did not pass; --output keeps them all.");
}

async function* lines(results) {
  for await (const result of results) yield `${printable(JSON.stringify(result))}\n`;
}

function exitCode(run) {
  if (run.state !== "RUN_STATE_DONE") return INCOMPLETE;
  if (BigInt(run.counts.errors) > BigInt(run.spec.maxErrors)) return INCOMPLETE;
  if (run.gateResults.some((gate) => !gate.passed)) return GATE_FAILED;
  return run.incompleteReason ? INCOMPLETE : 0;
}

async function main() {
  let client, file, run;
  try {
    const { help, source, spec, server, output } = readArguments();
    if (help) return console.log(USAGE);
    // Opened first, so that a bad path costs no request; emptied only once there is a run.
    if (output !== undefined) file = await open(output, "a");
    client = new Client(server);
    run = await start(client, source, spec);
    await file?.truncate();
    run = await follow(client, run);
    await file?.writeFile(lines(client.results(run.id)));
    printRun(run);
    await printFailures(client, run);
    if (run.incompleteReason) say(`The run is incomplete: ${run.incompleteReason}`);
    return exitCode(run);
  } catch (error) {
    say(error.details ? `${status[error.code]}: ${error.details}` : error.message);
    return run || [status.UNAVAILABLE, status.INTERNAL].includes(error.code)
      ? INCOMPLETE
      : BAD_INPUT;
  } finally {
    client?.close();
    await file?.close();
  }
}

process.exitCode = await main();
