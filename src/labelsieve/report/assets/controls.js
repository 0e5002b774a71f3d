// What the filters, the buttons and the keys do.

const marks = new Marks(showProgress);
const list = new List(marks);
const view = { list: null, beside: null, asked: [] };
const say = (message) => (byId("said").textContent = message);

function showProgress() {
  const nMarked = view.asked.filter((cell) => marks.of(cell)).length;
  const nOthers = marks.all.length - nMarked;
  Object.assign(byId("progress"), { max: view.asked.length || 1, value: nMarked });
  byId("count").textContent =
    `${whole(nMarked)} of ${whole(view.asked.length)} marked` +
    (nOthers ? `, and ${counted(nOthers, "other")}` : "");
  byId("undo").setAttribute("aria-disabled", !marks.canUndo);
  byId("download").setAttribute("aria-disabled", !marks.all.length && !DATA.earlier.length);
  byId("unsaved").hidden = marks.isKept;
  list.paint();
}

function showEvidence(isShown = byId("evidence").checked) {
  byId("evidence").checked = isShown;
  byId("cards").classList.toggle("blind", !isShown);
}

function applyFilters() {
  const tag = byId("tag").value === "" ? null : Number(byId("tag").value);
  const [search, status, sort] = ["search", "status", "sort"].map((id) => byId(id).value);
  const entries = findEntries({ ...view, search, tag, status, sort }, marks);
  list.show(entries);
  const isFiltered = search !== "" || tag !== null || status !== "all";
  const beside = view.beside === null ? "" : ` that also have ${quotedTag(view.beside)}`;
  byId("found").textContent =
    `${counted(list.cells.length, "tag")} on ${counted(entries.length, "row")}${beside}`;
  byId("reset").hidden = !isFiltered;
}

function setFilters(tag = "", beside = null) {
  byId("search").value = "";
  byId("status").value = "all";
  byId("tag").value = tag;
  view.beside = beside;
  applyFilters();
}

function openList(name, tag = "", beside = null) {
  view.list = name;
  view.asked = DATA.lists[name].flatMap((row) => askedCells(row, name));
  press(byId("lists"), name);
  for (const part of document.querySelectorAll("[data-list]")) {
    part.hidden = part.disabled = part.dataset.list !== name;
  }
  byId("sort").value = name === "sample" ? "picked" : "worst";
  showEvidence(name === "suspects");
  setFilters(tag, beside);
  // Work goes on where it stopped, not at the first tag that was skipped.
  const latest = list.cells.find((cell) => marks.isLatest(cell));
  if (latest && marks.of(latest)) list.select(list.nextOpen(latest) ?? list.current);
  showProgress();
}

/** Go from the top of the page to the list, keeping its heading in sight if the cursor allows. */
function goToList() {
  byId("work").scrollIntoView();
  list.focus(list.current, { scroll: list.current !== null && !list.isInSight });
}

function mark(cells, verdict, { scroll = true } = {}) {
  marks.set(cells, verdict, view.list);
  const what = cells.length === 1 ? quotedTag(cells[0].tag) : counted(cells.length, "tag");
  say(verdict ? `Marked ${what} ${verdict}.` : `Took the mark off ${what}.`);
  const next = verdict ? list.nextOpen(cells.at(-1)) : cells[0];
  if (next) return list.focus(next, { scroll });
  // The cursor leaves the list, so that one key too many cannot change the last mark.
  list.select(null);
  const nLeft = list.cells.filter((cell) => !marks.of(cell)).length;
  say(nLeft ? `That was the last. ${counted(nLeft, "tag")} skipped.` : "All marked. Now download.");
  byId("download").focus();
}

/** Run `action` at the cursor if it is in sight, and otherwise only bring it into sight. */
function atCursor(action) {
  if (list.isInSight) action(list.current);
  else if (list.current ?? list.nextOpen()) list.focus(list.current ?? list.nextOpen());
}

function markFromKey(verdict, isWholeRow) {
  atCursor((cell) => {
    const isMeant = (own) => own === cell || (isWholeRow && own.row === cell.row && !marks.of(own));
    mark(list.cells.filter(isMeant), verdict);
  });
}

function move(step) {
  if (!list.current) list.focus(step < 0 ? list.cells.at(-1) : (list.nextOpen() ?? list.cells[0]));
  else atCursor((cell) => list.focus(list.cells[list.cells.indexOf(cell) + step] ?? cell));
}

function undo() {
  if (!marks.canUndo) return say("There is nothing to undo.");
  const step = marks.undo();
  const [row, tag] = step[0];
  const cell = list.cells.find((own) => own.row === row && own.tag === tag);
  const what = step.length === 1 ? quotedTag(tag) : counted(step.length, "tag");
  say(`Undid ${what}${cell ? "" : ", outside this list"}.`);
  if (cell) list.focus(cell);
}

function download() {
  const count = marks.all.length + DATA.earlier.length;
  if (!count) return say("Mark a tag first.");
  const link = element("a", "");
  link.href = URL.createObjectURL(new Blob([marks.toCsv()], { type: "text/csv" }));
  // With the count in the name, a later file is not mistaken for an earlier one.
  link.download = `${byId("download").dataset.stem}-verdicts-${count}.csv`;
  link.click();
  marks.noteDownload();
  say(`Downloaded. Next: --verified ${link.download}`);
}

const KEYS = {
  r: (event) => markFromKey("right", event.shiftKey),
  w: (event) => markFromKey("wrong", event.shiftKey),
  x: () => atCursor((cell) => marks.of(cell) && mark([cell], null)),
  j: () => move(1),
  k: () => move(-1),
  u: undo,
  m: () => atCursor(() => toggleMore(list.card)),
  e: () => {
    const wasInSight = list.isInSight;
    showEvidence(!byId("evidence").checked);
    if (wasInSight) list.focus();
  },
  d: download,
  "/": () => byId("search").focus(),
  "?": () => byId("help").showModal(),
};
const LIST_KEYS = { arrowdown: "j", arrowup: "k", backspace: "x", delete: "x" };

function onKey(event) {
  if (byId("help").open || byId("work").hidden || event.altKey || event.isComposing) return;
  if (event.target === byId("search") && event.key === "Enter") return goToList();
  if (event.target.matches("select, input[type=search]")) return;
  // A keyboard for another alphabet has the same keys in the same places.
  const isForeign = /^\P{ASCII}$/u.test(event.key);
  let key = (isForeign ? event.code.replace("Key", "") : event.key).toLowerCase();
  if (event.ctrlKey || event.metaKey) key = key === "z" && !event.shiftKey ? "u" : "";
  if (event.target.closest("#cards")) key = LIST_KEYS[key] ?? key;
  if (!KEYS[key]) return;
  event.preventDefault();
  // A key that is held down may move, but must not mark a run of tags unseen.
  if (!event.repeat || "jk".includes(key)) KEYS[key](event);
}

function onCardClick({ target, detail: nClicks }) {
  const [button, cell] = [target.closest("button"), list.cellAt(target)];
  if (button?.matches(".more")) toggleMore(button.closest(".card"));
  else if (button?.matches(".chip")) list.open(button);
  else if (button && marks.of(cell) !== button.value) {
    // Nothing moves under a mouse or a finger. A button pressed by a key reports no clicks.
    mark([cell], button.value, { scroll: nClicks === 0 });
  } else if (button && nClicks < 2) mark([cell], null, { scroll: false });
  else if (cell && !button) list.select(cell);
}

function start() {
  const tags = DATA.tags.map((_, tag) => tag).sort((a, b) => nameOrder(tagName(a), tagName(b)));
  const options = tags.map((tag) => new Option(tagName(tag).slice(0, 80), tag));
  byId("tag").append(new Option("All tags", ""), ...options);
  const first = DATA.lists.suspects.length ? "suspects" : "sample";
  openList(DATA.lists[marks.list]?.length ? marks.list : first);
  if (marks.all.length) say(`Restored your marks${marks.isDownloaded ? "" : "; not downloaded yet"}.`);

  onButton(document.querySelector("main"), ({ dataset: { start: name, tag, beside } }) => {
    if (name) openList(name);
    else if (tag) openList(first, tag, beside ? Number(beside) : null);
    else return;
    goToList();
  });
  onButton(byId("lists"), (button) => openList(button.value));
  byId("tag").addEventListener("input", () => (view.beside = null));
  for (const id of ["search", "tag", "status", "sort"]) {
    byId(id).addEventListener("input", applyFilters);
  }
  // A menu that kept the focus would take the next R or W as the start of a name.
  for (const menu of document.querySelectorAll("select")) {
    let isByPointer = false;
    menu.addEventListener("pointerdown", () => (isByPointer = true));
    menu.addEventListener("keydown", () => (isByPointer = false));
    menu.addEventListener("change", () => isByPointer && list.focus(list.current, { scroll: false }));
  }
  byId("evidence").addEventListener("input", () => showEvidence());
  byId("reset").addEventListener("click", () => {
    setFilters();
    goToList();
  });
  byId("cards").addEventListener("click", onCardClick);
  byId("undo").addEventListener("click", undo);
  byId("download").addEventListener("click", download);
  byId("show-help").addEventListener("click", KEYS["?"]);
  byId("clear").addEventListener("click", () => {
    marks.clear();
    applyFilters();
    say("Cleared all marks. Undo brings them back.");
  });
  addEventListener("keydown", onKey);
  addEventListener("beforeunload", (event) => {
    if (!marks.isKept && !marks.isDownloaded) event.preventDefault();
  });
}

start();
