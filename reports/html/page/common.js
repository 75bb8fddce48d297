"use strict";
// Text from the run only ever becomes text nodes and attribute values, never markup.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const text = (index) => data.strings[index];
const grouped = (number) => number.toLocaleString("en-US");
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const plural = (count, noun) => `${grouped(count)} ${noun}${count == 1 ? "" : "s"}`;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) if (value) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const html = (name, attributes, ...children) => fill(document.createElement(name), attributes, children);
const svg = (name, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);
const row = (style, ...cells) =>
  html("tr", { class: style }, ...cells.map((cell) => html("td", { title: cell.length && cell }, cell)));
const tag = (kind) => html("span", { class: `tag ${kind}` }, kind);

// Replaces a panel's content, and hides its section if it has none.
function show(id, children) {
  $(id).replaceChildren(...children);
  $(id).closest("section").hidden = !children.length;
}

// The kinds of event, the most notable first.
const KINDS = ["finding", "overflow", "interrupt", "record", "write", "clock", "rdpmc", "read"];
