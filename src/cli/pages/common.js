// What a job says reaches a page only as text nodes and attribute values, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const make = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);
const styled = (style, ...children) => make("span", { class: style }, ...children);
const row = (...cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));

/** It leaves what is the same alone, so that a selection outlasts an update. */
function show(id, children) {
  const parent = byId(id);
  children.forEach((child, at) => {
    const old = parent.childNodes[at];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function showTiles(values) {
  show("tiles", Object.entries(values).map(([name, value]) =>
    make("div", { class: "tile" }, name, make("b", {}, value))));
}

/** "0-2, 5". */
function listRanks(ranks) {
  const runs = [];
  for (const rank of ranks) {
    if (runs.at(-1)?.[1] === rank - 1) runs.at(-1)[1] = rank;
    else runs.push([rank, rank]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}

const nameRanks = (ranks) => `${ranks.length === 1 ? "rank" : "ranks"} ${listRanks(ranks)}`;
const percent = (share) => `${(share * 100).toFixed(1)}%`;

function nameDuration(seconds) {
  if (seconds < 0.9995) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 100) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  if (seconds < 6000) return `${(seconds / 60).toFixed(1)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}
