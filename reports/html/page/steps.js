
// The view of one instruction at a time. At position n, the instructions of frames 0 to n - 1 have
// run, and frame n has the state that they left.
function stepView() {
  const ROWS_AROUND = 6;
  let frames, cut, shown, hasLbr, position;

  // Gives each frame its whole state, sharing what has not changed.
  function expand(window) {
    let last = { values: [], branches: [], walk: -1 };
    window.frames.forEach((frame, index) => {
      frame.values = [...last.values];
      for (const [cell, ...value] of frame.set) frame.values[cell] = value;
      frame.branches = frame.lbr ? [...frame.lbr.fresh, ...last.branches].slice(0, frame.lbr.count) : last.branches;
      frame.walk = frame.walks ? index : last.walk;
      frame.events ??= [];
      frame.kind = KINDS.find((kind) => frame.events.some((event) => event[0] == kind));
      last = frame;
    });
  }

  // A cell that stays as it came out of reset would only be in the way.
  function matters(cell, index) {
    const values = frames.flatMap((frame) => frame.set.filter((change) => change[0] == index));
    if (cell.panel == "counter") return values.some((value) => text(value[1]) != "0x0" || text(value[4]));
    if (cell.panel == "general") return values.length > 1;
    return cell.lamps ? true : values.some((value) => value[1] != cell.reset);
  }

  function choose(index) {
    ({ frames, cut } = data.windows[index]);
    shown = data.cells.map((cell, index) => ({ ...cell, index })).filter(matters);
    if (!shown.some((cell) => cell.panel != "general" && !cell.lamps))
      shown = shown.filter((cell) => !cell.lamps);
    hasLbr = frames.some((frame) => frame.recording || frame.branches.length);
    $("window").value = index;
    $("position").max = frames.length - 1;
    $("flags").replaceChildren(...frames.flatMap((frame, at) => frame.kind && frame.kind != "read"
      ? [html("i", { class: frame.kind, style: `left: ${(100 * at) / (frames.length - 1 || 1)}%` })] : []));
    go(0);
  }

  function codeRow(at) {
    const frame = frames[at - 1], style = at == position ? "current" : at > position ? "future" : "";
    if (at == frames.length) return row("future", "", cut ? "(not followed further)" : "(the end)", "");
    if (at < 0 || at > frames.length) return row("", "", "", "");
    const kind = frames[at].kind ?? (frames[at].walks && "walk");
    const line = row(style, frame ? text(frame.place) : "", frame ? text(frame.text) : "(the start)", ...(kind ? [tag(kind)] : []));
    line.cells[1].colSpan = kind ? 1 : 2;
    line.onclick = () => go(at);
    return line;
  }

  function counterCell(cell, [hex, width, event, where, interrupts], changed) {
    const value = BigInt(text(hex)), left = (1n << BigInt(width)) - value;
    const state = text(where) ? `counts ${text(event)} ${text(where)}${interrupts ? ", and interrupts" : ""}` : "stopped";
    return html("div", { class: "cell", id: cell.name },
      html("p", {}, html("b", {}, cell.name), html("span", { class: "soft" }),
        html("span", { class: `count ${changed}`, title: `${grouped(left)} short of an overflow` },
          left < value ? `\u2212${grouped(left)}` : grouped(value))),
      html("p", { class: "soft" }, html("span", { class: "mono" }, text(hex)), `, ${state}`));
  }

  // The bits of the counters, and any other that is ever set.
  function lamps(cell, value, before) {
    cell.used ??= frames.reduce((all, frame) => all | BigInt(text(frame.values[cell.index][0])), 0n);
    const isSet = (number, bit) => Boolean((number >> BigInt(bit)) & 1n);
    const groups = [...new Set(cell.lamps.map((lamp) => lamp[1]))]
      .map((name) => cell.lamps.filter((lamp) => lamp[1] == name).reverse()).reverse()
      .filter((group) => group.length > 1 || isSet(cell.used, group[0][0]));
    return html("div", { class: `lamps ${/STATUS|OVS/.test(cell.name) ? "overflow" : ""}` }, ...groups.map((group) =>
      html("span", { title: group[0][2] }, html("span", {}, ...group.map(([bit]) => html("span", {
        class: `lamp${isSet(value, bit) ? " on" : ""}${isSet(value ^ before, bit) ? " flipped" : ""}`,
        role: "img", "aria-label": `bit ${bit} is ${+isSet(value, bit)}`,
      }, bit))), group[0][1])));
  }

  function controlCell(cell, [hex, fields], changed, before) {
    const name = html("b", { title: cell.doc }, cell.name), value = html("span", { class: `mono ${changed}` }, text(hex));
    return html("div", { class: "cell", id: cell.name }, ...(cell.lamps
      ? [name, lamps(cell, BigInt(text(hex)), BigInt(text(before[0])))]
      : [html("p", {}, name, html("span", { class: "soft mono" }, text(fields)), value)]));
  }

  const generalCell = (cell, [hex], changed) =>
    html("p", {}, html("span", { class: "soft" }, cell.name.padEnd(4)), html("span", { class: changed }, text(hex)));

  function showCells(frame, before) {
    const order = (a, b) => Boolean(b.lamps) - Boolean(a.lamps);
    for (const [panel, draw] of Object.entries({ counter: counterCell, control: controlCell, general: generalCell }))
      show(panel, shown.filter((cell) => cell.panel == panel).sort(order).map((cell) => {
        const now = frame.values[cell.index], then = before.values[cell.index];
        return draw(cell, now, now[0] != then[0] ? "changed" : "", then);
      }));
  }

  function showLbr(frame) {
    const fresh = position && frame.lbr ? frame.lbr.fresh.length : 0;
    $("lbr-state").textContent = `${frame.recording ? "recording" : "stopped"}, newest first`;
    show("lbr", Array.from({ length: hasLbr ? data.lbrDepth : 0 }, (_, age) => {
      const [from, to, missed] = frame.branches[age] ?? [];
      return from === undefined ? row("", `${age}`, "", "", "", "")
        : row(age < fresh ? "changed" : "", `${age}`, text(from), "\u2192", text(to), missed ? "miss" : "");
    }));
  }

  function showWalk(frame) {
    const age = position - frame.walk;
    $("walk-age").textContent = age ? `${plural(age, "step")} ago` : "in this step";
    $("walk").className = age ? "soft" : "";
    show("walk", frame.walk < 0 ? [] : [frames[frame.walk].walks.map(text).join("\n")]);
  }

  function showHappenings(frame, before) {
    const lines = frame.events.map(([kind, sentence]) => html("li", {}, tag(kind), " ", text(sentence)));
    if (frame.walks) lines.push(html("li", {}, tag("walk"), " A TLB miss walks the page tables"));
    if (frame.user != before.user) lines.push(html("li", {}, `The core enters ${frame.user ? "user mode" : "the kernel"}`));
    if (frame.recording != before.recording) lines.push(html("li", {}, `The LBR ${frame.recording ? "starts" : "stops"} recording`));
    lines.push(html("li", { class: "soft" }, position
      ? `${plural(frame.instructions - before.instructions, "instruction")} retired, ${plural(frame.cycles - before.cycles, "cycle")} passed`
      : "This is the state before the first instruction."));
    show("happened", lines);
  }

  function go(to) {
    position = clamp(to, 0, frames.length - 1);
    const frame = frames[position], before = frames[Math.max(position - 1, 0)];
    $("position").value = position;
    $("progress").value = `step ${grouped(position)} of ${grouped(frames.length - 1)}`;
    $("mode").textContent = `${before.user ? "user mode" : "kernel"}${before.place ? `, ${text(before.place)}` : ""}`;
    show("code", Array.from({ length: 2 * ROWS_AROUND + 1 }, (_, n) => codeRow(position - ROWS_AROUND + n)));
    showHappenings(frame, before);
    showCells(frame, before);
    showLbr(frame);
    showWalk(frame);
  }

  function seek(direction, wanted) {
    for (let at = position + direction; frames[at]; at += direction) if (wanted(frames[at])) return go(at);
  }

  const keys = {
    ArrowLeft: () => go(position - 1),
    ArrowRight: () => go(position + 1),
    Home: () => go(0),
    End: () => go(Infinity),
    p: () => seek(-1, (frame) => frame.kind),
    n: () => seek(1, (frame) => frame.kind),
    o: () => seek(1, (frame) => frame.kind == "overflow"),
    w: () => seek(1, (frame) => frame.walks),
  };
  data.windows.forEach(expand);
  $("window").append(...data.windows.map((window, index) => new Option(
    window.interrupt ? `An interrupt on core ${window.core}, at instruction ${grouped(window.frames[0].instructions)}`
      : "The start of the run", index)));
  $("window").hidden = data.windows.length == 1 && !data.windows[0].cut;
  $("window").onchange = () => choose($("window").value);
  $("position").oninput = () => go(+$("position").value);
  $("back").onclick = keys.ArrowLeft;
  $("forward").onclick = keys.ArrowRight;
  $("previous-event").onclick = keys.p;
  $("next-event").onclick = keys.n;
  choose(0);
  return keys;
}
