// Which rows a list shows, which of their tags it asks about, and in what order.
// A cell is one given tag of one row.

const SUSPECT_CHANCE = 0.5;

for (const [row, { cells = [] }] of Object.entries(DATA.rows)) {
  for (const cell of cells) cell.row = Number(row);
}

const folded = (text) => text.normalize("NFKD").replace(/\p{Mn}/gu, "").toLowerCase();
const uncheckedCells = (row) => DATA.rows[row].cells.filter((cell) => !cell.verdict);
const byChance = (a, b) => b.chance - a.chance;
const nameOrder = new Intl.Collator(undefined, { numeric: true }).compare;
const lowest = (cells, value) => Math.min(...cells.map(value));

const worstFirst = (a, b) =>
  lowest(a.cells, (cell) => -cell.chance) - lowest(b.cells, (cell) => -cell.chance);
const support = (entry) => lowest(entry.cells, (cell) => cell.share ?? 1);
const ORDERS = {
  picked: () => 0,
  worst: worstFirst,
  unlike: (a, b) => support(a) - support(b) || worstFirst(a, b),
  tag: (a, b) => nameOrder(tagName(a.cells[0].tag), tagName(b.cells[0].tag)) || worstFirst(a, b),
  row: (a, b) => a.row - b.row,
};

/** The sample asks about all of a row's tags, in an order that hints at nothing. */
function askedCells(row, list) {
  const cells = uncheckedCells(row);
  if (list === "sample") return cells;
  return cells.sort(byChance).filter((cell, at) => at === 0 || cell.chance > SUSPECT_CHANCE);
}

function mentions(row, words) {
  const own = DATA.rows[row];
  own.searched ??= folded(
    [own.id, own.text, own.file, ...own.cells.map(({ tag }) => tagName(tag))].join("\n"),
  );
  return words.every((word) => own.searched.includes(word));
}

/** The entries of a list, each a row and the cells to mark on it. */
function findEntries({ list, search, tag, beside, status, sort }, marks) {
  const words = folded(search).split(/\s+/).filter(Boolean);
  const entries = [];
  for (const row of DATA.lists[list]) {
    if (words.length && !mentions(row, words)) continue;
    if (beside !== null && !DATA.rows[row].cells.some((cell) => cell.tag === beside)) continue;
    const asked = askedCells(row, list);
    const marked = uncheckedCells(row).filter((cell) => marks.of(cell) && !asked.includes(cell));
    const cells = (
      tag === null ? [...asked, ...marked] : uncheckedCells(row).filter((cell) => cell.tag === tag)
    ).filter((cell) => status === "all" || (marks.of(cell) ?? "open") === status);
    if (cells.length) entries.push({ row, cells });
  }
  return entries.sort(ORDERS[sort]);
}
