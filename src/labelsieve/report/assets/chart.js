// The chart by tag. It is a table, so that a screen reader gets the same numbers.

const FEW_TAGS = 8;
const chart = { measure: "number", showsAll: false };

/** A round step, such that at most four of them reach `top`. */
function tickStep(top) {
  const power = 10 ** Math.floor(Math.log10(top / 4));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step * 4 >= top);
}

function drawChart() {
  const isShare = chart.measure === "share";
  const format = isShare ? percent : whole;
  const all = DATA.tags.map((tag, index) => {
    const unit = isShare ? Math.max(tag.given, 1) : 1;
    const [value, low, high] = [tag.wrong, tag.wrong_low, tag.wrong_high].map((n) => n / unit);
    return { index, value, low, high, given: tag.given };
  });
  all.sort((a, b) => b.value - a.value);
  const isShort = all.length <= FEW_TAGS + 2;
  const shown = chart.showsAll || isShort ? all : all.slice(0, FEW_TAGS);
  const highest = shown.reduce((most, { high }) => Math.max(most, high), isShare ? 0.04 : 4);
  const step = isShare && highest > 0.8 ? 0.25 : tickStep(highest);
  const nSteps = Math.ceil(highest / step - 1e-9);
  const place = (value) => `${(100 * value) / (nSteps * step)}%`;

  const lines = shown.map(({ index, value, low, high, given }) => {
    const line = fromTemplate("chart-line");
    const button = line.querySelector("button");
    button.dataset.tag = index;
    button.title = button.firstChild.textContent = tagName(index);
    button.disabled = byId("work").hidden;
    line.querySelector(".bar").style.width = place(value);
    Object.assign(line.querySelector(".range").style, { left: place(low), width: place(high - low) });
    line.querySelector(".value").textContent = format(value);
    line.querySelector(".bounds").textContent = `${format(low)} – ${format(high)}`;
    line.querySelector(".given").textContent = whole(given);
    return line;
  });
  byId("chart").replaceChildren(...lines);
  byId("chart").style.setProperty("--step", place(step));

  const short = new Intl.NumberFormat("en", { notation: "compact" }).format;
  const ticks = Array.from({ length: nSteps + 1 }, (_, at) => {
    const tick = element("span", "", (isShare ? percent : short)(at * step));
    tick.style.left = place(at * step);
    return tick;
  });
  byId("axis").replaceChildren(...ticks);

  press(byId("measure"), chart.measure);
  const more = byId("more-tags");
  more.hidden = isShort;
  more.textContent = chart.showsAll ? "Fewer tags" : `All ${whole(all.length)} tags`;
  more.setAttribute("aria-expanded", chart.showsAll);
}

onButton(byId("measure"), (button) => {
  chart.measure = button.value;
  drawChart();
});
byId("more-tags").addEventListener("click", () => {
  chart.showsAll = !chart.showsAll;
  drawChart();
});
drawChart();
