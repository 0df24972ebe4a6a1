// The report's summary and tables, from the data that `standfast report` has put in the page.

const EVENTS_AT_ONCE = 200;
const CAUSES_SHOWN = 3;
const LONG_FIELD = 300;
const STYLES = new Map(Object.entries({
  fault: "bad", reported: "bad", host_lost: "bad", gave_up: "bad", stalled: "bad",
  warning: "warn", straggler: "warn", injected: "warn", denied: "warn", recovered: "good",
}));

const job = JSON.parse(byId("data").textContent);
const timeline = new Timeline(job);
const named = (...names) => job.events.filter(({ name }) => names.includes(name));
const moment = (time) => nameMoment(time, 3, job.length);
const lengthOf = ({ from, to }) => to - from;

/** The last host to leave knows how the job ended. */
function showOutcome() {
  const last = job.events.findLastIndex(({ name }) => name === "exit");
  const exit = job.events[last];
  const goesOn = job.events.slice(last + 1).some(({ source }) => source !== exit?.source);
  const { status, reason } = Object.fromEntries(goesOn ? [] : exit.fields);
  const [style, words] =
    goesOn ? ["warn", "no end recorded"] :
    status === "0" ? ["good", "finished"] :
    status === "75" ? ["warn", "saved and stopped"] : ["bad", `failed with status ${status}`];
  show("outcome", [styled(`badge ${style}`, words)]);
  const notes = reason ? [reason] : [];
  const unseen = [...job.ranks.keys()].filter((rank) => !job.ranks[rank].some(({ host }) => host));
  if (unseen.length > 0) notes.push(`these files do not tell who held ${nameRanks(unseen)}`);
  show("notes", [...notes, ...job.notes].map((note) => make("li", {}, note)));
  byId("notes").hidden = !byId("notes").firstChild;
}

function showSummary() {
  const name = job.name || "Standfast report";
  const began = new Date(job.origin * 1000).toISOString().slice(0, 19).replace("T", " ");
  document.title = byId("name").textContent = name;
  byId("when").textContent = `${began} UTC${job.id ? `, id ${job.id}` : ""}`;
  const times = job.incidents.filter(({ step, planned }) => step !== null && !planned)
    .map(lengthOf).sort((a, b) => a - b);
  const median = (times[(times.length - 1) >> 1] + times[times.length >> 1]) / 2;
  showTiles({
    Duration: nameDuration(job.length),
    Ranks: job.ranks.length,
    Hosts: Math.max(named("host_joined").length, job.sources.length),
    Faults: named("fault", "reported").length,
    Repairs: times.length,
    "Median repair": times.length > 0 ? nameDuration(median) : "-",
    "Time in repair": percent(times.reduce((sum, time) => sum + time, 0) / (job.length || 1)),
  });
}

function incidentRow(incident, longest) {
  const { causes, strategy, origin, ranks, planned, step } = incident;
  const told = causes.slice(0, CAUSES_SHOWN);
  if (causes.length > CAUSES_SHOWN)
    told.push(`and ${causes.length - CAUSES_SHOWN} more, of ${nameRanks(ranks)}`);
  if (planned) told.push(`a planned stop${ranks.length > 0 ? ` for ${nameRanks(ranks)}` : ""}`);
  const bars = phasesOf(incident).map((phase) => make("i", {
    class: phase.style, title: phase.words, style: `width: ${(100 * lengthOf(phase)) / longest}%`,
  }));
  const line = row(moment(incident.from), styled("text", told.join("\n")),
    [strategy, origin && `from ${origin}`].filter(Boolean).join(", ") || "-",
    step ?? styled("bad", "not repaired"), nameDuration(lengthOf(incident)),
    make("div", { class: "phases" }, ...bars));
  line.tabIndex = 0;
  line.onclick = () => {
    const margin = Math.max(lengthOf(incident) / 4, 0.001);
    timeline.zoom(incident.from - margin, incident.to + margin);
    timeline.svg.scrollIntoView({ block: "nearest" });
  };
  line.onkeydown = ({ key }) => { if (key === "Enter") line.click(); };
  return line;
}

function showIncidents() {
  const longest = job.incidents.reduce((most, each) => Math.max(most, lengthOf(each)), 1e-6);
  show("incidents", job.incidents.map((incident) => incidentRow(incident, longest)));
  byId("repairs").hidden = job.incidents.length === 0;
}

function eventRow({ time, source, name, fields }) {
  const parts = fields.map(([key, text]) => text.length > LONG_FIELD ?
    make("details", {}, make("summary", { class: "faint" }, key), text) :
    styled("field", styled("faint", key), text, " "));
  return row(moment(time), styled("text", job.sources[source]),
    styled(`text ${STYLES.get(name) ?? ""}`, name), styled("text", ...parts));
}

function showEvents(most) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const found = job.events.filter(({ source, name, fields }) =>
    `${job.sources[source]} ${name} ${fields.flat().join(" ")} `.toLowerCase().includes(wanted));
  show("events", found.slice(0, most).map(eventRow));
  byId("count").textContent = `${Math.min(most, found.length)} of ${found.length}`;
  byId("more").hidden = most >= found.length;
  byId("more").onclick = () => showEvents(most * 2);
}

showOutcome();
showSummary();
showIncidents();
showEvents(EVENTS_AT_ONCE);
byId("filter").oninput = () => showEvents(EVENTS_AT_ONCE);
timeline.draw(); // The tables may have brought a scroll bar.
