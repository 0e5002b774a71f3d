/**
 * A person's marks. They are kept as a log of steps, so that undo too outlives a reload.
 * A step is a list of changes, each [row, tag, the row's key, "right" or "wrong" or null].
 */
class Marks {
  #name = `labelsieve:${DATA.audit}`;
  #state = { steps: [], downloaded: "", list: null };
  #marks = new Map();
  isKept = true;

  constructor(onChange) {
    this.onChange = onChange;
    this.#load();
    // Another tab of the same audit must not be overwritten with this one's older marks.
    addEventListener("storage", (event) => {
      if (event.key !== this.#name) return;
      this.#load();
      onChange();
    });
  }

  get all() {
    return [...this.#marks.values()];
  }

  get canUndo() {
    return this.#state.steps.length > 0;
  }

  get isDownloaded() {
    return this.#signature() === this.#state.downloaded;
  }

  /** The list that was last marked in. */
  get list() {
    return this.#state.list;
  }

  /** Whether the last step ended on this cell. */
  isLatest(cell) {
    const [row, tag] = this.#state.steps.at(-1)?.at(-1) ?? [];
    return cell.row === row && cell.tag === tag;
  }

  of(cell) {
    return this.#marks.get(`${cell.row},${cell.tag}`)?.[3] ?? null;
  }

  set(cells, verdict, list) {
    this.#state.list = list;
    this.#add(cells.map(({ row, tag }) => [row, tag, DATA.rows[row].key, verdict]));
  }

  clear() {
    this.#add(this.all.map(([row, tag, key]) => [row, tag, key, null]));
  }

  /** Take back the last step, and return it. */
  undo() {
    const step = this.#state.steps.pop();
    this.#save();
    return step;
  }

  /** The verdict file, with the verdicts that the audit already had. */
  toCsv() {
    const quote = (text) => (/[^\w.-]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
    const lines = [...DATA.earlier, ...this.all].map(([row, tag, key, verdict]) =>
      [quote(key), quote(DATA.tags[tag].key), verdict, row + 1].join(","),
    );
    return ["id,tag,verdict,row", ...lines, ""].join("\n");
  }

  noteDownload() {
    this.#state.downloaded = this.#signature();
    this.#save();
  }

  #signature() {
    return this.all.map(([row, tag, , verdict]) => `${row}${verdict[0]}${tag}`).join();
  }

  #add(step) {
    if (step.length) this.#state.steps.push(step);
    this.#save();
  }

  #load() {
    try {
      this.#state = JSON.parse(localStorage.getItem(this.#name)) ?? this.#state;
    } catch {
      this.isKept = false;
    }
    this.#replay();
  }

  #save() {
    try {
      localStorage.setItem(this.#name, JSON.stringify(this.#state));
      this.isKept = true;
    } catch {
      this.isKept = false;
    }
    this.#replay();
    this.onChange();
  }

  #replay() {
    this.#marks.clear();
    for (const change of this.#state.steps.flat()) {
      const [row, tag, , verdict] = change;
      if (verdict) this.#marks.set(`${row},${tag}`, change);
      else this.#marks.delete(`${row},${tag}`);
    }
  }
}
