// Searches and filters the report's list of cases. It follows page.js.
const PAGE = 25;

// A case that failed several checks is in several findings.
function holds({ dataset }, name, value) {
  return name === "finding" ? dataset.finding.split(" ").includes(value) : dataset[name] === value;
}

function setUpCases() {
  const [search, tag, more] = ["search", "tag", "more"].map(byId);
  // Each of these matches the data attribute of the same name.
  const choices = ["run", "outcome", "finding", "change", "kind"].map(byId);
  const controls = [search, tag, ...choices];
  const cases = [...byId("list").children].map((element) => ({
    element,
    tags: new Set(element.dataset.tags.split(" ")),
  }));
  const pinned = new Set();
  let matching = cases;
  let shown = PAGE;

  // Only what the case holds: the titles of its blocks would match everywhere.
  function textOf(item) {
    item.text ??= [...item.element.querySelectorAll("dd")]
      .map((block) => block.textContent)
      .join("\n")
      .toLowerCase();
    return item.text;
  }

  function draw() {
    const visible = new Set(matching.slice(0, shown));
    for (const item of cases) item.element.hidden = !visible.has(item);
    more.hidden = visible.size === matching.length;
    byId("list").hidden = !matching.length;
    const [matches, all] = [matching, cases].map((list) => list.length.toLocaleString("en"));
    const first = more.hidden ? "" : `; showing the first ${visible.size}`;
    byId("count").textContent = `${matches} of ${all} listed cases match${first}`;
    remember();
  }

  // The history entry outlives a reload, and keeps the search out of any link that is shared.
  function remember() {
    const values = Object.fromEntries(controls.map((control) => [control.id, control.value]));
    history.replaceState({ values, pinned: [...pinned] }, "");
  }

  function choose(values = {}, numbers = []) {
    for (const control of controls) {
      control.value = values[control.id] ?? "";
      if (control.selectedIndex < 0) control.value = "";
    }
    pinned.clear();
    for (const number of numbers) {
      if ([...tag.options].some((option) => option.value === number)) pinned.add(number);
    }
    filter();
  }

  // Filters that hide the case in the address are cleared, unless they were set after it was shown.
  function showLinkedCase(mayClear) {
    const item = cases.find(({ element }) => `#${element.id}` === location.hash);
    if (item && mayClear && !matching.includes(item)) choose();
    if (!matching.includes(item)) return;
    shown = Math.max(shown, matching.indexOf(item) + 1);
    draw();
    item.element.open = true;
    item.element.scrollIntoView();
  }

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const tags = [...pinned, tag.value].filter(Boolean);
    matching = cases.filter(
      (item) =>
        choices.every(({ id, value }) => !value || holds(item.element, id, value)) &&
        tags.every((number) => item.tags.has(number)) &&
        words.every((word) => textOf(item).includes(word)),
    );
    shown = PAGE;
    byId("pin").hidden = !tag.value;
    byId("clear").hidden = !pinned.size && controls.every((control) => !control.value);
    byId("pinned").replaceChildren(...[...pinned].map(chip));
    draw();
  }

  function chip(number) {
    const name = tag.querySelector(`option[value="${number}"]`).textContent;
    const button = document.createElement("button");
    button.textContent = `${name} ×`;
    button.setAttribute("aria-label", `Remove the filter ${name}`);
    button.addEventListener("click", () => {
      pinned.delete(number);
      filter();
      tag.focus();
    });
    return button;
  }

  for (const control of controls) control.addEventListener("input", filter);
  byId("clear").addEventListener("click", () => {
    choose();
    search.focus();
  });
  byId("pin").addEventListener("click", () => {
    pinned.add(tag.value);
    tag.value = "";
    filter();
    tag.focus();
  });
  more.addEventListener("click", () => {
    const next = matching[shown];
    shown += 4 * PAGE;
    draw();
    next.element.querySelector("summary").focus();
  });
  byId("unfold").addEventListener("change", (event) => {
    byId("list").classList.toggle("unfolded", event.target.checked);
  });
  for (const link of document.querySelectorAll("a[data-run]")) {
    link.addEventListener("click", () => choose(link.dataset, link.dataset.tags?.split(" ")));
  }
  // A link to the case that is already in the address changes no hash.
  for (const link of document.querySelectorAll("a.example")) {
    link.addEventListener("click", () => link.hash === location.hash && showLinkedCase(true));
  }
  addEventListener("hashchange", () => {
    showLinkedCase(true);
    remember();
  });
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target.matches("textarea, input:not([type=checkbox])");
    if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      search.focus();
    }
  });
  const before = history.state;
  choose(before?.values, before?.pinned);
  showLinkedCase(!before);
}

if (byId("list")) setUpCases();
