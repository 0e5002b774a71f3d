const CARDS_AT_ONCE = 20;

/** The cards on the page, and the cursor among their lines. Cards are made as they come near. */
class List {
  #box = byId("cards");
  #entries = [];
  #lines = new Map();
  #cellOf = new WeakMap();
  cells = [];
  current = null;

  constructor(marks) {
    this.marks = marks;
    const whenNear = ([end]) => {
      if (end.isIntersecting) this.#drawUpTo(this.#box.children.length + CARDS_AT_ONCE);
    };
    new IntersectionObserver(whenNear, { rootMargin: "600px" }).observe(byId("end"));
  }

  show(entries) {
    this.#entries = entries;
    this.cells = entries.flatMap((entry) => entry.cells);
    this.current = null;
    this.#lines.clear();
    this.#box.replaceChildren();
    this.#drawUpTo(CARDS_AT_ONCE);
    this.select(this.nextOpen() ?? this.cells[0]);
  }

  /** The first unmarked cell after `cell`, or from the start. */
  nextOpen(cell = null) {
    return this.cells.slice(this.cells.indexOf(cell) + 1).find((own) => !this.marks.of(own));
  }

  cellAt(node) {
    return this.#cellOf.get(node.closest(".line"));
  }

  get card() {
    return this.#lines.get(this.current)?.closest(".card");
  }

  /** Whether the cursor is in sight, so that a key cannot mark what no one is looking at. */
  get isInSight() {
    const place = this.#lines.get(this.current)?.querySelector(".verdicts").getBoundingClientRect();
    return Boolean(place) && place.top >= 0 && place.bottom <= byId("bar").getBoundingClientRect().top;
  }

  /** Move the cursor, and with it the only tab stops of the list. */
  select(cell) {
    this.#setCurrent(false);
    this.current = cell ?? null;
    if (!cell) return;
    const at = this.#entries.findIndex((entry) => entry.row === cell.row);
    this.#drawUpTo(at + CARDS_AT_ONCE / 2);
    this.#setCurrent(true);
  }

  focus(cell = this.current, { scroll = true } = {}) {
    this.select(cell);
    const line = this.#lines.get(cell);
    line?.focus({ preventScroll: true });
    if (!line || !scroll) return;
    // Each card comes to the same place, so that the eyes can stay still.
    this.card.scrollIntoView({ block: "start" });
    for (const part of [line, line.querySelector(".verdicts")]) part.scrollIntoView({ block: "nearest" });
  }

  paint() {
    for (const [cell, line] of this.#lines) {
      const verdict = this.marks.of(cell);
      if (line.dataset.verdict !== (verdict ?? "")) paintLine(line, cell, verdict);
    }
  }

  /** Turn the chip of one of a row's other tags into a line. */
  open(chip) {
    const card = chip.closest(".card");
    const entry = this.#entries[[...this.#box.children].indexOf(card)];
    const cell = DATA.rows[entry.row].cells.find(({ tag }) => tag === Number(chip.value));
    entry.cells.push(cell);
    this.cells = this.#entries.flatMap((own) => own.cells);
    this.#addLine(card, cell);
    chip.remove();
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
    paintLine(line, cell, this.marks.of(cell));
    this.#lines.set(cell, line);
    this.#cellOf.set(line, cell);
    card.querySelector(".lines").append(line);
  }

  #drawUpTo(count) {
    for (const entry of this.#entries.slice(this.#box.children.length, count)) {
      const card = makeCard(entry);
      for (const cell of entry.cells) this.#addLine(card, cell);
      this.#box.append(card);
    }
    const isComplete = this.#box.children.length === this.#entries.length;
    const end = this.#entries.length ? "That is the end of the list." : "No row here fits.";
    byId("end").textContent = isComplete ? end : "";
  }
}
