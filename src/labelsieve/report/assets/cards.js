// A card shows one row. It has a line for each tag to mark, and a chip for each other tag.

const SHORT_TEXT = 500;
const SHORT_EXAMPLE = 160;
const EXAMPLES = { with: "Similar, has it", without: "Similar, lacks it" };

function picture(row) {
  const image = element("img", "");
  image.alt = row.file;
  image.src = `data:image/jpeg;base64,${row.picture}`;
  return image;
}

function chanceInWords(chance) {
  if (chance > 0.99) return "Over 99%";
  return chance < 0.01 ? "Under 1%" : percent(chance);
}

function makeExample(title, row) {
  const shown = element("bdi", "", row.text || row.file || `id ${row.id}`);
  shown.title = `id ${row.id}`;
  if (row.cut) shown.append("…");
  const pictures = row.picture ? [picture(row)] : [];
  return element("p", "example", element("span", "quiet", title), ...pictures, shown);
}

function makeLine(cell) {
  const line = fromTemplate("line");
  const name = line.querySelector(".name");
  name.textContent = name.title = tagName(cell.tag);
  line.querySelector(".meter i").style.width = percent(cell.chance);
  line.querySelector(".odds b").textContent = `${chanceInWords(cell.chance)} likely wrong`;
  if ("share" in cell) {
    const share = cell.share ? percent(cell.share) : "None";
    line.querySelector(".support").textContent = `${share} of the most similar rows have it`;
  }
  for (const [side, title] of Object.entries(EXAMPLES)) {
    if (side in cell) line.querySelector(".evidence").append(makeExample(title, DATA.rows[cell[side]]));
  }
  line.setAttribute("aria-describedby", `content-${cell.row}`);
  return line;
}

function paintLine(line, cell, verdict) {
  line.dataset.verdict = verdict ?? "";
  line.setAttribute("aria-label", `${tagName(cell.tag)}, ${verdict ?? "not marked"}`);
  press(line.querySelector(".verdicts"), verdict);
}

/** A tag with an earlier verdict shows it. Any other is a button, which gives the tag a line. */
function makeChip(cell) {
  const name = element("bdi", "", tagName(cell.tag));
  if (cell.verdict) {
    const chip = element("span", "chip", name, element("span", "quiet", `checked: ${cell.verdict}`));
    chip.dataset.verdict = cell.verdict;
    return chip;
  }
  const chip = element("button", "chip", name);
  return Object.assign(chip, { value: cell.tag, tabIndex: -1, title: "Mark this tag too" });
}

/** Flag what the styles cut short, so that only such cards offer more. */
function flagLongParts(card, row, cells) {
  const texts = [row.text ?? "", ...cells.map((cell) => tagName(cell.tag))];
  const isLong = (text) => text.length > SHORT_TEXT || text.split("\n").length > 4;
  const examples = cells.flatMap((cell) => [DATA.rows[cell.with], DATA.rows[cell.without]]);
  card.classList.toggle("long-text", texts.some(isLong));
  card.classList.toggle("long-example", examples.some((own) => own?.text?.length > SHORT_EXAMPLE));
}

/** The card of an entry, as yet without lines. */
function makeCard(entry) {
  const row = DATA.rows[entry.row];
  const card = fromTemplate("card");
  const shown = element("div", "shown");
  shown.id = `content-${entry.row}`;
  if (row.picture) shown.append(picture(row));
  if (row.file) shown.append(element("p", "quiet small", element("bdi", "", row.file)));
  if (row.file && !row.picture) shown.append(element("p", "quiet small", "No thumbnail"));
  if (row.text) {
    const text = element("p", "text", row.text);
    text.dir = "auto";
    if (row.cut) text.append(element("span", "quiet", ` … and ${counted(row.cut, "more character")}`));
    shown.append(text);
  }
  const isNumbered = row.id === String(entry.row + 1);
  card.querySelector(".id").prepend(isNumbered ? "Row " : "Id ");
  card.querySelector(".id bdi").textContent = row.id;
  card.querySelector(".id").after(shown);
  flagLongParts(card, row, entry.cells);
  const others = row.cells.filter((cell) => !entry.cells.includes(cell));
  card.querySelector(".others").append(...others.map(makeChip));
  return card;
}

function toggleMore(card) {
  const isOpen = card.classList.toggle("open");
  const button = card.querySelector(".more");
  button.textContent = isOpen ? "Less" : "More";
  button.setAttribute("aria-expanded", isOpen);
}
