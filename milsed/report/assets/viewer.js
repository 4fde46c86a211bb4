// Draws the one event under review. No other excerpt is ever decoded.
const STANDINGS = {
  matched: "in the reference",
  false: "false alarm",
  missed: "missed",
  "missed tag": "missed tag",
};
const LEAD = 0.12; // of the picture, played to either side of the event
const TICK_PIXELS = 80;

const placeIn = ({ start, end }, time) => Math.min(100, Math.max(0, (100 * (time - start)) / (end - start)));

const viewer = {
  item: null,
  excerpt: null,
  waiting: null,

  show(item, plays) {
    player.stop();
    this.waiting?.disconnect();
    Object.assign(this, { item, excerpt: null });
    find("#event").hidden = find("#context").hidden = !item;
    find("#nothing").hidden = !!item;
    if (!item) return;
    showClass(find("#label"), item.label);
    find("#score").textContent = item.score == null ? "" : `confidence ${item.confidence}`;
    find("#place").textContent = item.isTimed
      ? `${item.name} · at ${clock(item.from, 3)} · ${duration(item.to - item.from)}`
      : `${item.name} · the reference gives no time`;
    this.showVerdict();

    // On a large page the browser may not have read so far yet.
    const element = document.getElementById(`excerpt-${item.index}`);
    find("#stage").style.visibility = find("#context").style.visibility = element?.nextSibling ? "" : "hidden";
    if (!element?.nextSibling) {
      this.waiting = new MutationObserver(() => this.show(item, plays));
      this.waiting.observe(document.body, { childList: true });
      return;
    }
    this.excerpt = JSON.parse(element.textContent);
    this.drawPicture();
    this.drawLanes();
    player.offerSpeeds(this.excerpt.slowing);
    if (plays) this.play(LEAD);
  },

  showVerdict() {
    if (!this.item) return;
    const row = verdicts.of(this.item), badges = find("#badges");
    badges.replaceChildren();
    if (this.item.standing) add(badges, "span", "badge standing", STANDINGS[this.item.standing]);
    if (row) add(badges, "span", `badge ${kindOf(row)}`, inWords(row));
    for (const button of document.querySelectorAll("#judging [class]")) {
      button.disabled = this.item.isMiss;
      button.setAttribute("aria-pressed", button.className === kindOf(row));
    }
  },

  // The event, with this share of the picture to either side. A point has nothing else to hear.
  play(share) {
    if (!this.excerpt) return;
    const { from, to, isTimed } = this.item, { start, end } = this.excerpt;
    const margin = (end - start) * (!isTimed ? 1 : share || (to > from ? 0 : LEAD));
    player.play(this.excerpt, from - margin, to + margin);
  },

  playFrom(share) {
    if (!this.excerpt) return;
    const { start, end } = this.excerpt;
    player.play(this.excerpt, start + share * (end - start), end);
  },

  lay(element, from, to) {
    const left = placeIn(this.excerpt, from);
    Object.assign(element.style, { left: `${left}%`, width: `${placeIn(this.excerpt, to) - left}%` });
  },

  drawPicture() {
    const { item, excerpt } = this, { start, end } = excerpt;
    find("#picture").src = `data:image/jpeg;base64,${excerpt.picture}`;
    find("#box").hidden = !item.isTimed;
    this.lay(find("#box"), item.from, item.to);
    if (item.to - end > 0.01 * (end - start)) find("#place").append(` · only its first ${duration(end - item.from)} is here`);
    find("#marks").replaceChildren();
    for (const [hertz, height] of excerpt.marks) {
      const name = hertz < 1000 ? `${hertz} Hz` : `${hertz / 1000} kHz`;
      add(find("#marks"), "span", "", name).style.bottom = `${100 * height}%`;
    }
    const axis = find("#axis"), least = ((end - start) * TICK_PIXELS) / Math.max(innerWidth - 500, 300);
    const power = Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map((digit) => digit * 10 ** power).find((each) => each >= least);
    const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
    axis.replaceChildren();
    for (let tick = Math.ceil(start / step); tick * step < end - least / 4; tick++) {
      add(axis, "span", "", clock(tick * step, decimals)).style.left = `${placeIn(excerpt, tick * step)}%`;
    }
  },

  drawLanes() {
    const { lanes, otherClasses, rivals } = this.excerpt;
    const own = find("#own-lane"), others = find("#lanes"); // below the buttons, which must not move
    for (const parent of [own, others]) parent.replaceChildren();
    lanes.forEach((lane, at) => this.drawLane(at ? others : own, lane));
    const legend = [
      rivals.length && `Also scoring during this event: ${rivals.map(([label, score]) => `${label} ${figure(score)}`).join(", ")}.`,
      otherClasses.length && `Also in the picture: ${otherClasses.join(", ")}.`,
      lanes.some((lane) => lane.events.length) && "Coloured bars are detections.",
      lanes.some((lane) => lane.truth.length) && "Black bars are the reference.",
      lanes.some((lane) => lane.curve.length) && "Shading is the model's score, and the dotted line its threshold.",
    ];
    find("#legend").textContent = legend.filter(Boolean).join(" ");
  },

  drawLane(parent, { label, curve, events, truth }) {
    const lane = add(parent, "div", "lane"), { colour, threshold } = classes.get(label);
    lane.style.setProperty("--colour", colour);
    if (curve.length) {
      const points = curve.map((score, at) => `${(100 * at) / (curve.length - 1)}% ${100 - score}%`);
      const area = add(lane, "div", "curve");
      area.style.clipPath = `polygon(0 100%, ${points}, 100% 100%)`;
      add(lane, "div", "threshold").style.top = `${0.2 + 1.6 * (1 - threshold)}rem`;
    }
    showClass(add(lane, "span", "name"), label);
    for (const [kind, spans] of [["detected", events], ["truth", truth]]) {
      for (const [from, to, confidence] of spans) {
        const bar = add(lane, "button", kind);
        bar.title = `Play ${label}, ${clock(from, 3)} to ${clock(to, 3)} ${figure(confidence)}`;
        bar.onclick = () => player.play(this.excerpt, from, to > from ? to : Infinity);
        this.lay(bar, from, to);
      }
    }
  },
};
