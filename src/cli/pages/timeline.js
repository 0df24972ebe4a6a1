// The report's timeline: a lane for repairs above one for each rank.

const LEFT = 64;
const TOP = 48;
const LANES_HEIGHT = 520;
const SHORTEST_VIEW = 1e-4;
const MARKS = { fault: "fault", reported: "fault", injected: "remark", straggler: "remark" };

const shape = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Each with its start, its style and its words. */
function phasesOf(incident) {
  return incident.phases.map(({ milestone, to }, at) => {
    const from = incident.phases[at - 1]?.to ?? incident.from;
    const words = `${milestone} after ${nameDuration(to - incident.from)}`;
    return { from, to, style: milestone.split(" ").at(-1), words };
  });
}

/** The least round number of seconds, minutes or hours that is not below `least`. */
function roundStep(least) {
  const onClock = [15, 30, 60, 120, 300, 600, 900, 1800].find((step) => step >= least);
  if (least > 10 && onClock) return onClock;
  const unit = least > 10 ? 3600 : 1;
  const power = unit * 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

/** "12.5 s" in a short run, and "1:02:03.5" in a long one. */
function nameMoment(time, digits, length) {
  if (length < 100) return `${time.toFixed(digits)} s`;
  const rounded = Number(time.toFixed(digits));
  const minutes = String(Math.floor(rounded / 60) % 60).padStart(2, "0");
  const seconds = (rounded % 60).toFixed(digits).padStart(digits > 0 ? digits + 3 : 2, "0");
  return `${Math.floor(rounded / 3600)}:${minutes}:${seconds}`;
}

class Timeline {
  constructor(job) {
    this.job = job;
    this.svg = byId("timeline");
    this.marks = job.events.filter(({ name }) => Object.hasOwn(MARKS, name));
    byId("struck").onchange = () => this.draw();
    byId("whole").onclick = () => this.zoom(0, job.length);
    addEventListener("resize", () => this.draw());
    this.svg.onpointerdown = (press) => this.drag(press);
    this.zoom(0, job.length);
  }

  zoom(from, to) {
    this.from = Math.max(from, 0);
    this.to = Math.max(Math.min(to, this.job.length), this.from + SHORTEST_VIEW);
    byId("whole").hidden = this.from === 0 && this.to >= this.job.length;
    this.draw();
  }

  drag(press) {
    if (press.button !== 0) return;
    const edge = this.svg.getBoundingClientRect().left;
    const brush = this.svg.appendChild(shape("rect", { class: "brush", height: "100%" }));
    const ends = (now) => [press, now].map(({ clientX }) => clientX - edge).sort((a, b) => a - b);
    this.svg.setPointerCapture(press.pointerId);
    this.svg.onpointermove = (move) => {
      const [left, right] = ends(move);
      filled(brush, { x: left, width: right - left }, []);
    };
    this.svg.onpointerup = this.svg.onpointercancel = (release) => {
      this.svg.onpointermove = this.svg.onpointerup = this.svg.onpointercancel = null;
      brush.remove();
      const [left, right] = ends(release);
      if (release.type === "pointerup" && right - left > 4)
        this.zoom(this.timeAt(left), this.timeAt(right));
    };
  }

  timeAt(x) { return this.from + ((x - LEFT) / this.width) * (this.to - this.from); }

  xOf(time) {
    const share = (time - this.from) / (this.to - this.from);
    return LEFT + Math.min(Math.max(share, 0), 1) * this.width;
  }

  add(...parts) { this.svg.append(shape(...parts)); }

  /** It is at least `least` wide, so that a short repair shows in a long run. */
  box({ from, to }, y, height, style, words, least = 1) {
    if (to < this.from || from > this.to) return;
    const x = this.xOf(from);
    const width = Math.max(this.xOf(to) - x, least);
    this.add("rect", { x, y, width, height, class: style }, shape("title", {}, words));
  }

  label(y, text) { this.add("text", { x: LEFT - 8, y, "text-anchor": "end" }, text); }

  draw() {
    const struck = new Set(this.marks.map(({ rank }) => rank));
    const everyone = !byId("struck").checked;
    const ranks = [...this.job.ranks.keys()].filter((rank) => everyone || struck.has(rank));
    this.lane = Math.min(Math.max(Math.floor(LANES_HEIGHT / ranks.length), 1), 24);
    this.bottom = TOP + ranks.length * this.lane;
    this.svg.replaceChildren();
    this.svg.setAttribute("height", this.bottom + 6);
    this.width = Math.max(this.svg.getBoundingClientRect().width - LEFT - 4, 1);
    this.drawAxis();
    const tops = new Map(ranks.map((rank, at) => [rank, TOP + at * this.lane]));
    const labelled = 2 ** Math.ceil(Math.log2(Math.max(14 / this.lane, 1)));
    ranks.forEach((rank, at) => {
      if (at % labelled === 0) this.label(tops.get(rank) + this.lane / 2, `rank ${rank}`);
      for (const holder of this.job.ranks[rank]) this.drawHolder(rank, holder, tops.get(rank));
    });
    this.drawIncidents();
    for (const mark of this.marks) this.drawMark(mark, tops.get(mark.rank) + this.lane / 2);
  }

  drawAxis() {
    const step = roundStep((this.to - this.from) / Math.max(this.width / 110, 1));
    const digits = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; ++tick) {
      const x = this.xOf(tick * step);
      this.add("line", { x1: x, x2: x, y1: 2, y2: this.bottom });
      if (x < LEFT + this.width - 60)
        this.add("text", { x: x + 4, y: 8 }, nameMoment(tick * step, digits, this.job.length));
    }
  }

  drawHolder(rank, holder, top) {
    const gap = Math.floor(this.lane / 6);
    const who = `pid ${holder.pid}${holder.host ? ` on ${holder.host}` : ""}`;
    const style = holder.replacement ? "holder replacement" : "holder";
    this.box(holder, top + gap / 2, this.lane - gap, style, `rank ${rank}: ${who} ${holder.fate}`);
    const x = this.xOf(holder.from);
    const room = this.xOf(holder.to) - x;
    const text = [who, `pid ${holder.pid}`].find((each) => each.length * 7 + 16 < room);
    if (this.lane >= 16 && text)
      this.add("text", { x: x + 9, y: top + this.lane / 2, class: "inside" }, text);
  }

  drawIncidents() {
    this.label(31, "repairs");
    for (const incident of this.job.incidents) {
      const words = [...incident.causes, nameDuration(incident.to - incident.from)].join("\n");
      // Hundreds of bands would hide the lanes, so one that is too thin to see stays above them.
      const thin = this.xOf(incident.to) - this.xOf(incident.from) < 1;
      this.box(incident, 22, thin ? 18 : this.bottom - 22, "incident", words);
      for (const phase of phasesOf(incident)) this.box(phase, 22, 18, phase.style, phase.words, 2);
    }
  }

  drawMark({ time, name, fields }, y) {
    if (time < this.from || time > this.to) return;
    const told = fields.filter(([key]) => key !== "operations").map((pair) => pair.join(" "));
    const words = [name, ...told].join("\n");
    const height = Math.max(this.lane, 7);
    if (MARKS[name] === "fault") {
      this.box({ from: time, to: time }, y - height / 2, height, "fault", words, 3);
    } else {
      this.add("circle", { cx: this.xOf(time), cy: y, r: 3.5, class: "remark" },
        shape("title", {}, words));
    }
  }
}
