"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const colours = new Map(data.classes.map((row) => [row.label, row.colour]));
const LEVEL_NAMES = { tagging: "Tag F1", segment: "Segment F1", event: "Event F1", overlap: "Overlap F1" };
const player = document.body.appendChild(new Audio());
let playing = null;

const find = (selector) => document.querySelector(selector);
const figure = (value) => (value == null ? "" : value.toFixed(2));
const count = (value) => value.toLocaleString("en");

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function clock(seconds) {
  const whole = Math.floor(seconds), two = (n) => String(n).padStart(2, "0");
  const minutes = Math.floor(whole / 60) % 60, hours = Math.floor(whole / 3600);
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

function showOverview() {
  const headline = [["Recordings", count(data.recordings)], ["Events", count(data.events)]];
  for (const [level, f1] of Object.entries(data.levels)) headline.push([LEVEL_NAMES[level], figure(f1)]);
  if (data.errorRate != null) headline.push(["Error rate", figure(data.errorRate)]);
  for (const [name, value] of headline) {
    const item = add(find("#headline"), "div");
    add(item, "dt", "", name);
    add(item, "dd", "", value);
  }
  const head = add(find("#classes"), "tr"), levels = Object.keys(data.levels).map((l) => LEVEL_NAMES[l]);
  for (const name of ["Class", "Events", "Recordings", "Time", ...levels]) add(head, "th", "", name);
  for (const row of data.classes) {
    const line = add(find("#classes"), "tr");
    line.style.setProperty("--colour", row.colour);
    const cells = [row.label, count(row.events), count(row.recordings), clock(row.seconds)];
    for (const cell of [...cells, ...row.f1.map(figure)]) add(line, "td", "", cell);
    add(find("#class"), "option", "", row.label).value = row.label;
  }
  for (const name of ["confusions", "history"].filter((name) => data[name])) {
    find(`#${name}`).hidden = false;
    find(`#${name} img`).src = data[name];
  }
  const lanes = data.cards.flatMap((card) => card.lanes);
  find("#truth-key").hidden = !lanes.some((lane) => lane.truth.length);
  find("#score-key").hidden = !lanes.some((lane) => lane.curve.length);
  find("#confidence-filter").hidden = !lanes.some((lane) => lane.events.some((event) => event[2] != null));
}

function stop() {
  player.pause();
  playing?.head.remove();
  playing?.control.classList.remove("playing");
  playing = null;
}

function play(card, stage, control, from, to) {
  const wasPlaying = playing?.control === control;
  stop();
  if (wasPlaying) return;
  const current = (playing = { control, head: add(stage, "div", "head") });
  control.classList.add("playing");
  player.src = card.sound;
  player.currentTime = Math.max(0, from - card.start);
  player.play().catch(() => playing === current && stop());
  (function follow() {
    if (playing !== current) return;
    if (player.ended || card.start + player.currentTime >= to) return stop();
    current.head.style.left = `${(100 * player.currentTime) / (card.end - card.start)}%`;
    setTimeout(follow, 20);
  })();
}

function drawCurve(lane, times, curve, place) {
  const NAMESPACE = "http://www.w3.org/2000/svg";
  const svg = lane.appendChild(document.createElementNS(NAMESPACE, "svg"));
  svg.setAttribute("viewBox", "0 0 100 1");
  svg.setAttribute("preserveAspectRatio", "none");
  const points = curve.map((score, frame) => `${place(times[frame])},${1 - score}`);
  const outline = ["0,1", `0,${1 - curve[0]}`, ...points, `100,${1 - curve.at(-1)}`, "100,1"];
  svg.appendChild(document.createElementNS(NAMESPACE, "polygon")).setAttribute("points", outline.join(" "));
}

function showCard(card) {
  const length = card.end - card.start;
  const place = (time) => Math.min(100, Math.max(0, (100 * (time - card.start)) / length));
  card.element = add(find("#cards"), "article", "card");
  const title = add(card.element, "h3", "", card.name);
  add(title, "span", "span", `${clock(card.start)} to ${clock(card.end)}`);
  add(title, "span", `reason ${card.reason.split(" ")[0]}`, card.reason);
  const stage = add(card.element, "div", "stage"), picture = add(stage, "div", "spectrogram");
  Object.assign(add(picture, "img"), { src: card.picture, alt: "Spectrogram" });
  for (const [name, height] of data.marks) add(picture, "span", "mark", name).style.bottom = `${100 * height}%`;
  picture.onclick = (click) =>
    play(card, stage, picture, card.start + (length * click.offsetX) / picture.clientWidth, card.end);

  for (const lane of card.lanes) {
    lane.element = add(stage, "div", "lane");
    lane.element.style.setProperty("--colour", colours.get(lane.label));
    add(lane.element, "span", "name", lane.label).title = lane.label;
    if (lane.curve.length) drawCurve(lane.element, card.times, lane.curve, place);
    const bar = (kind, [onset, offset, confidence]) => {
      const width = place(offset) - place(onset);
      const button = add(lane.element, "button", kind, width > 6 ? figure(confidence) : "");
      Object.assign(button.style, { left: `${place(onset)}%`, width: `${width}%` });
      button.title = `${lane.label}, ${onset.toFixed(2)} to ${offset.toFixed(2)} s ${figure(confidence)}`;
      button.onclick = () => play(card, stage, button, onset - 0.1, offset + 0.1);
      return { button, confidence };
    };
    lane.bars = lane.events.map((event) => bar("event", event));
    lane.truth.forEach((event) => bar("truth", event));
  }
  const axis = add(stage, "div", "axis"), step = length > 6 ? 2 : 1;
  for (let time = Math.ceil(card.start / step) * step; time < card.end - 0.1; time += step) {
    add(axis, "span", "", clock(time)).style.left = `${place(time)}%`;
  }
}

function filter() {
  const label = find("#class").value, least = Number(find("#confidence").value);
  for (const card of data.cards) {
    for (const lane of card.lanes) {
      for (const bar of lane.bars) bar.button.hidden = (bar.confidence ?? 1) < least;
      const isSure = !least || lane.bars.some((bar) => !bar.button.hidden);
      lane.element.hidden = !isSure || (label !== "" && lane.label !== label);
    }
    card.element.hidden = (label !== "" || least > 0) && card.lanes.every((lane) => lane.element.hidden);
  }
  find("#least").value = figure(least);
  const shown = data.cards.filter((card) => !card.element.hidden).length;
  find("#shown").textContent = `${shown} of ${data.cards.length} excerpts`;
}

showOverview();
data.cards.forEach(showCard);
find("#filters").oninput = filter;
filter();
