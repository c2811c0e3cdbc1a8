"use strict";

const chosen = [];
const newest = {};
const byId = (id) => document.getElementById(id);
const nameOf = (row) => row.title || row.item;

// `append` adds a string as text, so an id or a title is never read as markup.
function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

function entry(row, label, action, note = "") {
  const button = element("button", label);
  button.setAttribute("aria-label", `${label} ${nameOf(row)}`);
  button.onclick = () => {
    action();
    recommend();
  };
  const details = [row.title && row.item, row.category].filter(Boolean).join(" · ");
  const text = element("div", element("span", nameOf(row)), element("small", details), element("small", note));
  return element("li", text, button);
}

const offer = (row, note) => entry(row, "Add", () => chosen.push(row), note);

function reason(row) {
  const cause = chosen.find((each) => each.item === row.cause);
  const parts = [cause && `Because of ${nameOf(cause)}`, row.source && `Source: ${row.source}`];
  return parts.filter(Boolean).join(" · ");
}

function shelves(rows) {
  return [...new Set(rows.map((row) => row.shelf))].map((number) => {
    const own = rows.filter((row) => row.shelf === number);
    const list = element("ol", ...own.map((row) => offer(row)));
    return element("section", element("h2", own[0].heading), list);
  });
}

// Shows the answer, unless a later request for the same panel has overtaken it.
async function ask(panel, url, options, show) {
  const ticket = (newest[panel] = {});
  try {
    const response = await fetch(url, options);
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    if (newest[panel] !== ticket) return;
    byId("error").textContent = "";
    byId("version").textContent = `Model version ${answer.version}.`;
    show(answer);
  } catch (error) {
    byId("error").textContent = error.message;
  }
}

function search() {
  const query = new URLSearchParams({ q: byId("search").value });
  ask("found", `search?${query}`, {}, (answer) => {
    byId("found").replaceChildren(...answer.found.map((row) => offer(row)));
  });
}

function recommend() {
  const entries = chosen.map((row, place) => entry(row, "Remove", () => chosen.splice(place, 1)));
  byId("history").replaceChildren(...entries);
  const body = JSON.stringify({ history: chosen.map((row) => row.item) });
  ask("recommendations", "explain", { method: "POST", body }, (answer) => {
    const offers = answer.recommendations.map((row) => offer(row, reason(row)));
    byId("recommendations").replaceChildren(...offers);
    byId("shelves").replaceChildren(...shelves(answer.shelves));
  });
}

byId("search").oninput = search;
search();
recommend();
