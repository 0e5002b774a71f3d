const CARDS_AT_ONCE = 20;

/** The cards on the page, and the cursor among their lines. Cards are made as they come near. */
class List {
  #box = byId("cards");
  #lines = new Map();
  #cellOf = new WeakMap();
  entries = [];
  cells = [];
  current = null;

  /** `isOpen` tells whether a cell still waits for this person. */
  constructor(isOpen) {
    this.isOpen = isOpen;
    this.end = new IntersectionObserver(
      ([end]) => end.isIntersecting && this.#drawUpTo(this.#box.children.length + CARDS_AT_ONCE),
      { rootMargin: "600px" },
    );
  }

  show(entries) {
    [this.entries, this.cells] = [[], []];
    this.current = null;
    this.#lines.clear();
    this.#box.replaceChildren();
    this.append(entries);
    this.select(this.nextOpen() ?? this.cells[0]);
  }

  append(entries) {
    this.entries.push(...entries);
    this.cells.push(...entries.flatMap((entry) => entry.cells));
    this.#drawUpTo(this.#box.children.length + CARDS_AT_ONCE);
  }

  /** The first open cell after `cell`, or from the start. */
  nextOpen(cell = null) {
    return this.cells.slice(this.cells.indexOf(cell) + 1).find(this.isOpen);
  }

  cellAt(node) {
    return this.#cellOf.get(node.closest(".line"));
  }

  entryAt(node) {
    return this.entries[[...this.#box.children].indexOf(node.closest(".card"))];
  }

  /** The rows with nothing open. Only those that were painted since are looked at again. */
  get nDone() {
    return this.entries.filter((entry) => (entry.isDone ??= !entry.cells.some(this.isOpen))).length;
  }

  get card() {
    return this.#lines.get(this.current)?.closest(".card");
  }

  /** Whether the cursor is in sight, so that a key cannot mark what no one is looking at. */
  get isInSight() {
    const place = this.#lines.get(this.current)?.querySelector(".verdicts").getBoundingClientRect();
    return (
      Boolean(place) && place.top >= 0 && place.bottom <= byId("bar").getBoundingClientRect().top
    );
  }

  /** Move the cursor, and with it the only tab stops of the list. */
  select(cell) {
    this.#setCurrent(false);
    this.current = cell ?? null;
    if (!cell) return;
    this.#drawUpTo(this.entries.findIndex((entry) => entry.row === cell.row) + CARDS_AT_ONCE / 2);
    this.#setCurrent(true);
  }

  focus(cell = this.current, { scroll = true } = {}) {
    this.select(cell);
    const line = this.#lines.get(cell);
    line?.focus({ preventScroll: true });
    if (!line || !scroll) return;
    // Each card comes to the same place, so that the eyes can stay still.
    this.card.scrollIntoView({ block: "start" });
    for (const part of [line, line.querySelector(".verdicts")])
      part.scrollIntoView({ block: "nearest" });
  }

  /** Show the verdicts of some rows, or of all. */
  paint(rows) {
    const wanted = rows && new Set(rows);
    for (const entry of this.entries) if (wanted?.has(entry.row) ?? true) entry.isDone = null;
    for (const [cell, line] of this.#lines)
      if (wanted?.has(cell.row) ?? true) paintLine(line, cell);
  }

  /** Give another cell of a card a line, if it has none, and put the cursor on it. */
  open(card, tag) {
    const entry = this.entryAt(card);
    const cell = cellOf(entry.row, tag);
    if (!entry.cells.includes(cell)) {
      entry.cells.push(cell);
      entry.isDone = null;
      this.cells = this.entries.flatMap((own) => own.cells);
      this.#addLine(card, cell);
      card.querySelector(`.opener[value="${tag}"]`).remove();
    }
    this.focus(cell, { scroll: false });
  }

  #setCurrent(isCurrent) {
    const line = this.#lines.get(this.current);
    if (!line) return;
    for (const part of [line, this.card]) part.classList.toggle("current", isCurrent);
    const stops = [line, ...line.querySelectorAll("button")];
    for (const stop of [...stops, ...this.card.querySelectorAll(".content button")]) {
      stop.tabIndex = isCurrent ? 0 : -1;
    }
  }

  #addLine(card, cell) {
    const line = makeLine(cell);
    paintLine(line, cell);
    this.#lines.set(cell, line);
    this.#cellOf.set(line, cell);
    card.querySelector(".lines").append(line);
  }

  #drawUpTo(count) {
    const entries = this.entries.slice(this.#box.children.length, count);
    for (const entry of entries) {
      const card = makeCard(entry);
      for (const cell of entry.cells) this.#addLine(card, cell);
      this.#box.append(card);
    }
    byId("end").classList.toggle("reached", this.#box.children.length === this.entries.length);
    if (!entries.length) return;
    // Observing anew reports an end that was near before these cards, and still is.
    this.end.disconnect();
    this.end.observe(byId("end"));
  }
}
