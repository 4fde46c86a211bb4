// The page's data, and what the other scripts share.
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#data").textContent);
const classes = new Map(data.classes.map((row) => [row.label, row]));
const figure = (value) => (value == null ? "" : value.toFixed(2));
const count = (value) => value.toLocaleString("en");
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const classKey = (label) => label.normalize().toLowerCase().split(/\s+/).join(" ");

// A spreadsheet may have dropped the zeros after a time, or rounded a long one.
const identity = ({ name, onset, offset, label }) =>
  JSON.stringify([name, (+onset).toFixed(6), (+offset).toFixed(6), classKey(label)]);

// Times and confidences stay as the events file has them, for the saved table.
const items = data.items.map((item, index) => ({
  ...item,
  index,
  id: identity(item),
  from: +item.onset,
  to: +item.offset,
  score: item.confidence === "" ? null : +item.confidence,
  isMiss: item.standing.startsWith("missed"),
  isTimed: item.standing !== "missed tag",
}));

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function showClass(element, label) {
  element.classList.add("swatch");
  element.style.setProperty("--colour", classes.get(label).colour);
  element.textContent = element.title = label;
}

function clock(seconds, decimals = 0) {
  const [whole, fraction] = seconds.toFixed(decimals).split("."), two = (n) => String(n).padStart(2, "0");
  const minutes = Math.floor(whole / 60) % 60, hours = Math.floor(whole / 3600);
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}${fraction ? `.${fraction}` : ""}`;
}

function duration(seconds) {
  if (seconds >= 600) return clock(seconds);
  return seconds && seconds < 1 ? `${+(1000 * seconds).toPrecision(3)} ms` : `${+seconds.toPrecision(3)} s`;
}

function tell(message) {
  find("#message").textContent = message;
}
