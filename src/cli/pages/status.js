// Shows status.json, and asks for it again every second.

const BETWEEN_LOOKS_MS = 1000;
const PATIENCE_MS = 15000;
const WAITS_SHOWN = 16;
const STYLES = {
  running: "good", looping: "good", working: "good", waiting: "calm",
  paused: "warn", repairing: "warn", held: "warn", starting: "warn", debugged: "warn",
  broken: "bad", frozen: "bad", gone: "bad", unknown: "bad", absent: "faint",
};

const item = (text, style = "") => make("li", { class: style }, text);

function showList(id, texts) {
  show(id, texts.map((text) => item(text)));
  byId(id).parentElement.hidden = texts.length === 0;
}

function tellStraggler({ rank, share, seconds_per_step: perStep }) {
  const each = perStep === null ? "" : `, ${nameDuration(perStep)} a step`;
  return `rank ${rank} keeps the others waiting for ${percent(share)} of the time${each}`;
}

function tellWait({ ranks, awaited, operation }) {
  const whom = awaited.length > 0 ? nameRanks(awaited) : "data";
  return `${nameRanks(ranks)} ${ranks.length === 1 ? "waits" : "wait"} for ${whom} in ${operation}`;
}

function showWaits(job) {
  const blamed = new Set([...job.roots, ...job.cycles.flat()]);
  show("map", job.ranks.map(({ rank, state }) => make("span", {
    class: `${STYLES[state]} ${blamed.has(rank) ? "blamed" : ""}`,
    title: `rank ${rank}: ${state}`,
  }, rank)));
  const lines = job.waits.slice(0, WAITS_SHOWN).map((wait) => item(tellWait(wait)));
  if (job.waits.length > WAITS_SHOWN)
    lines.push(item(`and there are ${job.waits.length - WAITS_SHOWN} further waits`));
  if (job.roots.length > 0) lines.push(item(`The cause is ${nameRanks(job.roots)}.`));
  for (const cycle of job.cycles) lines.push(item(`A deadlock holds ${nameRanks(cycle)}.`, "bad"));
  if (blamed.size === 0) lines.push(item("No rank holds up another.", "faint"));
  show("waits", lines);
}

function hostRow(host) {
  const role = host.role + (host.controller ? ", controller" : "");
  return row(styled("text", host.name), host.agent,
    host.answered ? role : styled("bad", `${role}, no answer`),
    host.answered ? host.spares : "-", styled("text", listRanks(host.ranks) || "-"));
}

function rankRow(rank) {
  const quiet = rank.quiet_seconds < 2 ? "" :
    `; it has begun nothing for ${nameDuration(rank.quiet_seconds)}`;
  return row(rank.rank, styled("text", rank.host || "-"), rank.pid || "-",
    styled(STYLES[rank.state], rank.state), rank.step ?? "-",
    styled("text", rank.activity + quiet));
}

function showJob(job) {
  document.title = `${job.name}: ${job.phase}`;
  byId("name").textContent = job.name;
  byId("id").textContent = `id ${job.id}`;
  show("phase", [styled(`badge ${STYLES[job.phase]}`, job.phase)]);
  showTiles({
    Step: job.step ?? "-",
    Ranks: job.ranks.filter((rank) => rank.state !== "absent").length,
    Hosts: job.hosts.length,
    Spares: job.hosts.reduce((sum, host) => sum + host.spares, 0),
    Faults: job.faults,
    Repairs: job.repairs,
    "Useful time": job.useful_share === null ? "-" : percent(job.useful_share),
  });
  showList("stragglers", job.stragglers.map(tellStraggler));
  showList("faults", job.last_faults);
  show("hosts", job.hosts.map(hostRow));
  showWaits(job);
  show("ranks", job.ranks.map(rankRow));
}

let lastSeen = null;

async function look() {
  let trouble = "";
  try {
    const reply = await fetch("status.json", { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (reply.ok) showJob(await reply.json());
    else trouble = `The job does not answer: ${(await reply.text()).trim()}.`;
  } catch {
    trouble = "The server does not answer: the job may have ended, or left that machine.";
  }
  if (!trouble) lastSeen = new Date();
  else if (lastSeen) trouble += ` This is how it was at ${lastSeen.toLocaleTimeString()}.`;
  byId("trouble").textContent = trouble;
  byId("trouble").hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  setTimeout(look, BETWEEN_LOOKS_MS);
}

look();
