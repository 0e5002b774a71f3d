// The scripts are joined into one module, in the order that page.py lists them.
// Users' text only ever reaches the document as a text node or an attribute's value.

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const numberFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const whole = (number) => numberFormat.format(number);
const percent = (share) => `${Math.round(share * 100)}%`;
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const tagName = (tag) => DATA.tags[tag].tag;

function element(name, className, ...children) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...children);
  return made;
}

/** A tag's name for the middle of a sentence: short, and unable to reverse the words around it. */
function quotedTag(tag) {
  const letters = [...tagName(tag).replace(/\p{Bidi_Control}/gu, "")];
  return `“\u2068${letters.slice(0, 40).join("")}${letters.length > 40 ? "…" : ""}\u2069”`;
}

/** Press the one button of a group that has this value. */
function press(group, value) {
  for (const button of group.querySelectorAll("button")) {
    button.setAttribute("aria-pressed", button.value === value);
  }
}

/** Call `action` with whichever button inside `group` is clicked. */
function onButton(group, action) {
  group.addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (button) action(button);
  });
}
