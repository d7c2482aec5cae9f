"use strict";
// The theme and the copy button, for the report and for `redrange view`.

const byId = (id) => document.getElementById(id);

// A browser may deny storage to a file. The theme then lasts until the page is closed.
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("redrange-theme", theme);
    return localStorage.getItem("redrange-theme");
  } catch {
    return null;
  }
}

function setUpTheme() {
  const button = byId("theme");
  const root = document.documentElement;
  const stored = storedTheme();
  if (stored) root.dataset.theme = stored;
  let dark = stored ? stored === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  button.setAttribute("aria-pressed", dark);
  button.addEventListener("click", () => {
    dark = !dark;
    root.dataset.theme = dark ? "dark" : "light";
    storedTheme(root.dataset.theme);
    button.setAttribute("aria-pressed", dark);
  });
}

// No text can close a fence that is longer than its own backticks, so it stays text in a ticket.
function fenced(text) {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}text\n${text}\n${fence}`;
}

function plainText(block) {
  const copy = block.cloneNode(true);
  for (const gap of copy.querySelectorAll("mark:not(.hit)")) gap.replaceWith(`[${gap.textContent}]`);
  for (const image of copy.querySelectorAll(".zoom")) image.replaceChildren("[image]");
  return [...copy.children].map((part) => part.textContent).join("\n");
}

function asMarkdown(element) {
  const { run, outcome, title, change } = element.dataset;
  const facts = { Finding: title, Case: element.querySelector(".id").textContent, Run: run, Outcome: outcome, Change: change };
  const lines = Object.entries(facts).filter(([, value]) => value).map((fact) => fact.join(": "));
  const parts = ["### A case from redrange", fenced(lines.join("\n"))];
  for (const part of element.querySelectorAll(":scope > .side, :scope > dl > dt")) {
    if (part.matches(".side")) parts.push(`#### ${part.textContent}`);
    else parts.push(`**${part.textContent}**`, fenced(plainText(part.nextElementSibling)));
  }
  return `${parts.join("\n\n")}\n`;
}

function addCopyButton(element) {
  const tools = element.querySelector(":scope > .tools");
  if (!tools || tools.querySelector("button")) return;
  const [button, status] = ["button", "span"].map((name) => document.createElement(name));
  button.textContent = "Copy as Markdown";
  status.setAttribute("role", "status");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(asMarkdown(element));
      status.textContent = "Copied";
    } catch {
      const box = document.createElement("textarea");
      box.value = asMarkdown(element);
      status.textContent = "The browser did not allow copying. Copy it from here:";
      tools.querySelector("textarea")?.remove();
      tools.append(box);
      box.select();
    }
  });
  tools.append(button, status);
}

for (const element of document.querySelectorAll(".scripted")) element.hidden = false;
setUpTheme();
document.querySelectorAll(".case[open]").forEach(addCopyButton);
document.addEventListener("toggle", (event) => addCopyButton(event.target), true);
