/** Keeps the marks of a page that is a file: in the browser, until they are downloaded. */
class BrowserKeeper {
  #stored = new Stored("marks", DATA.name);
  #isDownloaded = true;
  marks = new Marks((changes) => this.#save(false, changes));

  constructor(onChange) {
    this.onChange = onChange;
  }

  async open() {
    learn(DATA.state);
    this.#load();
    // Another tab must not be overwritten with this one's older marks.
    addEventListener("storage", (event) => {
      if (event.key !== this.#stored.name) return;
      this.#load();
      this.onChange();
    });
  }

  get status() {
    if (!this.marks.all.length) return "";
    return this.#isDownloaded ? "Downloaded" : "Not downloaded yet";
  }

  get warning() {
    return this.#stored.works
      ? ""
      : "This browser is not keeping your marks. Download them before you leave.";
  }

  get isAtRisk() {
    return !this.#stored.works && !this.#isDownloaded;
  }

  /** Marks from an earlier page, on rows that this one lacks or that have changed since. */
  get strays() {
    const held = new Set([...audit.rows.values()].map(({ id, key }) => `${key} ${id}`));
    const isShown = ({ id, key, tag }) =>
      held.has(`${key} ${id}`) && (tag === null || tagPlaces.has(tag));
    return this.marks.all.filter((mark) => !isShown(mark));
  }

  isSaved() {
    return true;
  }

  pictureOf(row) {
    return row.picture && `data:image/jpeg;base64,${row.picture}`;
  }

  /** Save the verdict file, with those that the audit already had. Returns its name. */
  download() {
    const lines = [...this.#earlier(), ...this.marks.all];
    if (!lines.length) return null;
    const [formula, number] = [new RegExp(`^${DATA.formula}`), new RegExp(DATA.number)];
    const asText = (text) => (formula.test(text) && !number.test(text) ? `'${text}` : text);
    const quote = (text) => (/[^\w.-]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const table = lines.map(({ id, tag, word, row, key, reviewer, final }) =>
      [id, tag ?? "", word, row + 1, key, reviewer ?? "", final || ""].map((cell) =>
        quote(asText(`${cell}`)),
      ),
    );
    const text = [DATA.columns, ...table, []].map((cells) => cells.join(",")).join("\n");
    // Without the mark in front, Excel garbles what is not ASCII.
    const file = new Blob([/\P{ASCII}/u.test(text) ? "\ufeff" : "", text], { type: "text/csv" });
    // With the count in the name, a later file is not mistaken for an earlier one.
    const download = `${DATA.stem}-verdicts-${lines.length}.csv`;
    Object.assign(element("a", ""), { href: URL.createObjectURL(file), download }).click();
    this.#save(true);
    return download;
  }

  #earlier() {
    return [...audit.said].flatMap(([row, voices]) =>
      voices.map(({ tag, word, reviewer }) => ({ ...Marks.on(cellOf(row, tag), word), reviewer })),
    );
  }

  /** Marks that have come back as the audit's own verdicts are dropped, with their undo. */
  #load() {
    const { marks = [], steps = [], isDownloaded = true } = this.#stored.read() ?? {};
    const cell = (mark) => Marks.slot({ ...mark, final: 0 });
    const earlier = new Map();
    for (const mark of this.#earlier()) {
      const isDisputed = earlier.has(cell(mark)) && earlier.get(cell(mark)) !== isTrue(mark.word);
      earlier.set(cell(mark), isDisputed ? null : isTrue(mark.word));
    }
    const stands = (mark) => {
      const isWhole = earlier.has(cell({ ...mark, tag: null }));
      if (earlier.has(cell(mark))) return earlier.get(cell(mark)) === isTrue(mark.word);
      return isWhole && mark.word === "absent";
    };
    const latest = new Map(
      marks.toSorted((a, b) => a.final - b.final).map((own) => [cell(own), own]),
    );
    const isNew = (mark) => !latest.has(cell(mark)) || !stands(latest.get(cell(mark)));
    this.marks.forget(() => true);
    this.marks.apply(marks.filter(isNew));
    this.marks.steps = steps.filter((step) => step.every(isNew));
    this.#isDownloaded = isDownloaded;
  }

  #save(isDownloaded, changes = []) {
    this.#isDownloaded = isDownloaded;
    this.#stored.write({ marks: this.marks.all, steps: this.marks.steps, isDownloaded });
    this.onChange(changes.map(({ row }) => row));
  }
}
