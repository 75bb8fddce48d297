
// The view of a profile: a flame graph, a table of functions, and the chosen function's lines.
function profileView() {
  const ROWS = 200;
  const profile = parseProfile(data.profile, false), functions = [...profile.functions.values()];
  const plotted = new Map(data.events.map((event) => [text(event.name), event]));
  // `changes` is null unless the `earlier` profile has the event. It maps names to pairs of counts.
  let earlier = null, changes = null, largestChange, order = "own", query = "", listed, chosen;

  const event = () => $("event").value;
  const share = (cost) => `${((100 * cost) / (profile.total || 1)).toFixed(1)}%`;
  const signed = (number) => (number ? `${number > 0 ? "+" : "\u2212"}${grouped(Math.abs(number))}` : "0");
  const direction = (number) => (number > 0 ? "more" : number < 0 ? "less" : "same");
  const relative = (now, before) => (!before ? (now ? "new" : "") : now == before ? "" : !now ? "gone"
    : `${now > before ? "+" : "\u2212"}${Math.abs(100 * (now / before - 1)).toFixed(1)}%`);
  const matches = ({ name }) => name.toLowerCase().includes(query);
  const changeOf = ({ name }) => changes.get(name).now[order] - changes.get(name).before[order];
  const isLibrary = ({ object }) => /\.so(\.|$)/.test(object);
  const shadeOf = ({ name }) => ([...name].reduce((hash, letter) => (31 * hash + letter.codePointAt(0)) % 1009, 7) % 16) / 15;

  const flame = flameGraph({
    paint(owner) {
      const found = query ? (matches(owner) ? " match" : " faded") : "";
      return changes ? { style: direction(changeOf(owner)) + found, tint: Math.sqrt(Math.abs(changeOf(owner)) / largestChange) }
        : { style: (isLibrary(owner) ? "library" : "program") + found, tint: shadeOf(owner) };
    },
    describe: ({ owner, parent, cost, isExact }) =>
      `${isExact ? "" : "about "}${grouped(Math.round(cost))} ${event()}, ${share(cost)}` +
      (changes && parent ? `; ${order} change ${signed(changeOf(owner))}` : ""),
    onChoose: choose,
  });

  function choose(owner) {
    chosen = owner;
    flame.repaint();
    markChosen();
    showFunction(owner, share, reveal);
  }

  const reveal = (owner) => flame.reveal(owner) || choose(owner);

  function markChosen() {
    const frame = $("functions").closest(".scroll");
    [...$("functions").rows].forEach((node, index) => {
      if (node.classList.toggle("current", listed[index] == chosen))
        frame.scrollTop = clamp(frame.scrollTop, node.offsetTop + 2 * node.offsetHeight - frame.clientHeight,
          node.offsetTop - 2 * node.offsetHeight);
    });
  }

  const meter = (part, label, style = "") => html("div", { class: `meter ${style}`, style: `--part: ${100 * part}%` }, label);
  const nameOf = (owner) => html("div", { title: `${owner.name}\n${owner.object}` }, brief(owner.name),
    isLibrary(owner) && !owner.name.startsWith(baseName(owner.object)) ? html("small", {}, baseName(owner.object)) : "");

  function countCells(owner) {
    return [grouped(owner[order]), ...[owner.own, owner.inclusive].map((cost) => meter(cost / profile.total, share(cost))),
      grouped(owner.calls)];
  }

  function changeCells(owner) {
    const { now, before } = changes.get(owner.name), change = changeOf(owner);
    return [grouped(before[order]), grouped(now[order]),
      meter(Math.abs(change) / largestChange, signed(change), direction(change)), relative(now[order], before[order])];
  }

  function list() {
    const all = changes ? [...changes.values()].map(({ owner }) => owner) : functions;
    const weight = changes ? (owner) => Math.abs(changeOf(owner)) : (owner) => owner[order];
    const found = all.filter(matches).sort((a, b) => weight(b) - weight(a) || b.inclusive - a.inclusive);

    largestChange = all.reduce((most, owner) => Math.max(most, weight(owner)), 1);
    listed = found.slice(0, ROWS);
    $("headings").replaceChildren(...["Function", ...(changes ? ["Before", "Now", "Change", ""]
      : [order == "own" ? "Own count" : "Inclusive count", "Own", "Inclusive", "Calls"])].map((name) => html("th", {}, name)));
    $("functions").replaceChildren(...listed.map((owner) => Object.assign(
      row("", nameOf(owner), ...(changes ? changeCells : countCells)(owner)), { onclick: () => reveal(owner) })));
    $("listed").textContent = found.length > ROWS ? `the first ${ROWS} of ${grouped(found.length)}` : grouped(found.length);
    $("found").value = query &&
      `${plural(found.length, "function")}, ${share(sum(functions.filter(matches), (owner) => owner.own))} in own counts`;
    for (const each of ["own", "inclusive"]) $(`by-${each}`).setAttribute("aria-pressed", each == order);
    markChosen();
  }

  function findChanges() {
    const none = () => ({ own: 0, inclusive: 0 }), found = new Map();
    measure(earlier, event());
    for (const [side, owners] of [["now", functions], ["before", earlier.functions.values()]])
      for (const owner of owners) {
        // A function that has gone has no lines or calls to show.
        if (!found.has(owner.name))
          found.set(owner.name, { now: none(), before: none(),
            owner: side == "now" ? owner : { ...owner, own: 0, lines: [], callers: new Map() } });
        for (const kind of ["own", "inclusive"]) found.get(owner.name)[side][kind] += owner[kind];
      }
    return found;
  }

  function say(...content) {
    $("verdict").replaceChildren(...content);
    $("verdict").closest("section").hidden = !content.length;
  }

  function refresh() {
    measure(profile, event());
    changes = earlier?.events.includes(event()) ? findChanges() : null;
    $("total").value = `${plotted.get(event())?.estimate ? "\u2248 " : ""}${grouped(profile.total)} in all`;
    $("legend").replaceChildren(...(changes ? ["more", "less"] : ["program", "library"]).map((style) => html("span", { class: style }, style)));
    if (changes) {
      const change = profile.total - earlier.total;
      say(html("b", { class: direction(change) }, `${signed(change)} ${event()} `, change ? `(${relative(profile.total, earlier.total)}) ` : ""),
        `since ${earlier.name}, from ${grouped(earlier.total)} to ${grouped(profile.total)}`);
    } else {
      say(...(earlier ? [`${earlier.name} has no ${event()}. It has ${earlier.events.join(", ")}.`] : []));
    }
    list();
    flame.load(profile);
    if (chosen ?? listed[0]) reveal(chosen ?? listed[0]);
    else flame.repaint();
  }

  // A report holds its profile in its data. Nothing else of it is parsed, let alone run.
  function profileIn(content) {
    const embedded = content.startsWith("<!doctype") && /id="data">([^<]*)</.exec(content);
    return parseProfile(embedded ? JSON.parse(embedded[1]).profile ?? "" : content, true);
  }

  async function compare(file) {
    const other = await file.text().then(profileIn).catch(() => null);
    switchTo("profile");
    earlier = other?.events.length ? Object.assign(other, { name: file.name }) : null;
    if (earlier && !earlier.events.includes(event()))
      $("event").value = profile.events.find((name) => earlier.events.includes(name)) ?? event();
    if (earlier || !functions.includes(chosen)) chosen = null;
    refresh();
    if (!earlier) say(`${file.name} is neither a profile in Callgrind's format nor a report that has one.`);
  }

  function search(value) {
    query = ($("search").value = value).toLowerCase();
    list();
    flame.repaint();
  }

  function sortBy(kind) {
    order = kind;
    list();
    flame.repaint();
  }

  function step(by) {
    const next = listed[clamp(listed.indexOf(chosen) + by, 0, listed.length - 1)];
    if (next) reveal(next);
  }

  function stopComparing() {
    earlier = null;
    if (!functions.includes(chosen)) chosen = null;
    refresh();
  }

  const isSought = (owner) => (query ? matches(owner) : owner == chosen);
  const keys = {
    ...flame.keys,
    "/": () => $("search").select(),
    n: () => flame.seek(1, isSought),
    p: () => flame.seek(-1, isSought),
    j: () => step(1),
    k: () => step(-1),
    i: () => sortBy(order == "own" ? "inclusive" : "own"),
    e: () => {
      $("event").selectedIndex = ($("event").selectedIndex + 1) % profile.events.length;
      refresh();
    },
    c: () => $("earlier").click(),
    Escape: () => (query ? search("") : stopComparing()),
  };
  $("event").append(...profile.events.map((name) => new Option(name)));
  $("event").value = profile.events.find((name) => plotted.has(name)) ?? profile.events[0];
  $("event").onchange = refresh;
  $("search").oninput = () => search($("search").value);
  $("search").onkeydown = (press) => {
    press.stopPropagation();
    if (press.key == "Escape") search("");
    if (press.key == "Enter" && listed.length) reveal(listed[0]);
    if (press.key == "Escape" || press.key == "Enter") $("search").blur();
  };
  $("flame-all").onclick = keys[0];
  $("by-own").onclick = () => sortBy("own");
  $("by-inclusive").onclick = () => sortBy("inclusive");
  $("compare").onclick = keys.c;
  $("stop-comparing").onclick = stopComparing;
  $("earlier").onchange = async () => {
    if ($("earlier").files.length) await compare($("earlier").files[0]);
    $("earlier").value = "";
  };
  document.ondragover = (drag) => drag.preventDefault();
  document.ondrop = (drop) => {
    drop.preventDefault();
    if (drop.dataTransfer.files.length) compare(drop.dataTransfer.files[0]);
  };
  $("profile").hidden = false; // so that its panels have sizes to scroll by
  refresh();
  return keys;
}
