// The open list, its filters, and the bar at the foot of the window.

const ROWS_AHEAD = 5;
const NO_FILTERS = { search: "", tag: null, beside: null, status: "all" };

const isLive = DATA.state === null;
const keeper = isLive
  ? new ServerKeeper(showChanges, showFindings)
  : new BrowserKeeper(showChanges);
const { marks } = keeper;
const picker = new Picker();
const list = new List(isOpen);
/** `nPicked` of the picked rows are in the list. `resume` is the cell after which it ran out. */
const view = {
  list: "picked",
  sort: "listed",
  ...NO_FILTERS,
  nPicked: 0,
  nExtra: 0,
  resume: null,
  timer: 0,
};

const isFiltered = () => Object.keys(NO_FILTERS).some((name) => view[name] !== NO_FILTERS[name]);
const isQueue = () => isLive && view.list === "picked" && !isFiltered();

/** A disagreement that this person is part of waits only in the list of those to settle. */
function isOpen(cell) {
  const stand = marks.stand(cell);
  if (stand !== "disputed") return !stand;
  return view.list === "disputed" || !marks.voices(cell).some(({ isOwn }) => isOwn);
}

/** How many rows to ask the server for, so that the next few are always at hand. */
function rowsWanted() {
  if (!isQueue()) return 0;
  const at = list.entries.findIndex(({ row }) => row === list.current?.row);
  const ahead = at < 0 ? [] : list.entries.slice(at).filter(({ cells }) => cells.some(isOpen));
  return Math.min(20, Math.max(0, ROWS_AHEAD - ahead.length, view.nExtra));
}

function showProgress() {
  const { nDone } = list;
  const all = counted(list.entries.length, "row");
  Object.assign(byId("progress"), { max: list.entries.length || 1, value: isQueue() ? 0 : nDone });
  const kind = audit.findings.counts_missing ? "error" : "wrong tag";
  const left = isCounted() ? ` · about ${counted(audit.findings.n_left, kind)} left` : "";
  byId("count").textContent = isQueue()
    ? `${counted(marks.all.filter(({ tag }) => tag === null).length, "row")} done${left}`
    : `${whole(nDone)} of ${all} done`;
  byId("kept").textContent = keeper.status;
  byId("undo").setAttribute("aria-disabled", !marks.steps.length);
  announce("warning", keeper.warning);
}

function showLists() {
  const isHeld = {
    checked: marks.all.length || audit.said.size,
    disputed: (byId("n-disputed").textContent = disputedRows().length),
  };
  for (const button of byId("lists").children) {
    button.hidden =
      button.value !== view.list && !(isHeld[button.value] ?? LISTS[button.value].rows().length);
  }
}

function showStrays() {
  const { length } = keeper.strays;
  byId("strays").hidden = !length;
  byId("n-strays").textContent = counted(length, "mark");
}

/** Called when verdicts on some rows have changed, or on any, and when more rows have come. */
function showChanges(rows) {
  list.paint(rows);
  const more = audit.lists.picked.slice(view.nPicked);
  if (view.list === "picked" && more.length) {
    Object.assign(view, { nPicked: audit.lists.picked.length, nExtra: 0 });
    list.append(findEntries(view, more));
    if (!list.current) list.focus(list.nextOpen(view.resume));
  }
  showFound();
  showProgress();
  // This looks at every earlier verdict, so it waits until the next row is on the screen.
  clearTimeout(view.timer);
  view.timer = setTimeout(showLists, 300);
}

function showEvidence(isShown = byId("evidence-shown").checked) {
  byId("evidence-shown").checked = isShown;
  byId("cards").classList.toggle("blind", !isShown);
}

function showFound() {
  const beside = view.beside === null ? "" : ` that also have ${quoted(tagName(view.beside))}`;
  announce("found", `${counted(list.entries.length, "row")}${beside}`);
  byId("reset").hidden = !isFiltered();
  const hasMore = isQueue() && !keeper.isDry;
  byId("more-rows").hidden = !hasMore;
  const none = isFiltered() ? "No row here fits." : "There is nothing left to check here.";
  byId("the-end").textContent = hasMore
    ? ""
    : !list.entries.length
      ? none
      : "That is the end of the list.";
}

/** Change the view. The tab's history keeps it, so that it outlasts a reload. */
function changeView(changes) {
  Object.assign(view, changes, { nPicked: audit.lists.picked.length, resume: null });
  for (const name of ["search", "status", "sort"]) {
    if (byId(name).value !== view[name]) byId(name).value = view[name];
  }
  byId("tag").firstChild.textContent = view.tag === null ? "All tags" : tagName(view.tag);
  press(byId("lists"), view.list);
  for (const part of document.querySelectorAll("[data-about]"))
    part.hidden = part.dataset.about !== view.list;
  list.show(findEntries(view));
  showFound();
  showLists();
  showProgress();
  const { search, status, sort } = view;
  const named = ["tag", "beside"]
    .filter((name) => view[name] !== null)
    .map((name) => [name, tagName(view[name])]);
  history.replaceState({ list: view.list, search, status, sort, ...Object.fromEntries(named) }, "");
}

/** The view that this tab had before a reload, as far as it still fits. */
function keptView() {
  const { list, tag, beside, ...rest } = history.state ?? {};
  if (!LISTS[list]?.rows().length) return null;
  return { list, ...rest, tag: tagPlaces.get(tag) ?? null, beside: tagPlaces.get(beside) ?? null };
}

function openList(name, filters = {}) {
  showEvidence(Boolean(LISTS[name].isRanked));
  changeView({
    list: name,
    sort: LISTS[name].isRanked ? "worst" : "listed",
    ...NO_FILTERS,
    ...filters,
  });
  // Work goes on where it stopped, not at the first tag that was skipped.
  const { id, tag } = marks.steps.at(-1)?.at(-1) ?? {};
  const latest = list.cells.find((cell) => Marks.on(cell).id === id && Marks.on(cell).tag === tag);
  if (latest && !isOpen(latest)) list.select(list.nextOpen(latest) ?? list.current);
}

/** Go from the top of the page to the list, keeping its heading in sight if the cursor allows. */
function goToList() {
  byId("work").scrollIntoView();
  list.focus(list.current, { scroll: list.current !== null && !list.isInSight });
}
