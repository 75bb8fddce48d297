"use strict";
// Text from the run only ever becomes text nodes and attribute values, never markup.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const text = (index) => data.strings[index];
const grouped = (number) => number.toLocaleString("en-US");
const clamp = (value, least, most) => Math.max(least, Math.min(most, value));
const sum = (items, value) => [...items].reduce((total, item) => total + value(item), 0);
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const plural = (count, noun) => `${grouped(count)} ${noun}${count == 1 ? "" : "s"}`;

// A long C++ or Rust name loses the arguments of its templates.
function brief(name) {
  if (name.length < 60 || !name.includes("::") || name.startsWith("<") || /operator ?(<|>|->)/.test(name)) return name;
  let depth = 0;
  return name.replace(/[<>]|[^<>]+/g, (part) =>
    (part == "<" ? (depth++ ? "" : "<\u2026") : (depth -= part == ">") > 0 ? "" : part));
}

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
