
// The view of event rates over time. Times are in ticks since the report began.
function timeView() {
  const BINS = 400, NEAR = 7;
  const lanes = [...data.lanes];
  if (data.findings.length)
    lanes.push({ kind: "finding", total: data.findings.length,
      marks: data.findings.map((finding) => [finding.time, finding.core, finding.name, finding.place]) });
  lanes.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));
  const end = Math.max(1, ...data.cores.map((points) => points.at(-1)[0]));
  let from = 0, to = end, cursor = end / 2, chosen = null, plots, marks, dragged;

  const microseconds = (ticks) => (1e6 * ticks) / data.hz;
  const isShown = (core) => $("core").value == "all" || $("core").value == core;
  const fraction = (time) => (time - from) / (to - from);
  const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 3 });

  // In the unit that suits `scale`, to the nearest `step`.
  function duration(ticks, step = ticks / 100, scale = ticks) {
    const [unit, size] = [["s", 1e6], ["ms", 1e3], ["\u00b5s", 1]].find(([, size]) => microseconds(scale) >= size) ?? ["ns", 1e-3];
    const digits = clamp(Math.ceil(-Math.log10(microseconds(step) / size) - 1e-9), 0, 9);
    return `${(microseconds(ticks) / size).toFixed(digits)} ${unit}`;
  }
  const moment = (ticks) => duration(ticks, (to - from) / 1000, to);

  // A core's total at any time, taking the rate between two of its points as even.
  function totalAt(points, column, time) {
    let low = 0, high = points.length - 1;
    if (time >= points[high][0]) return points[high][column];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (points[middle][0] <= time) low = middle;
      else high = middle;
    }
    const [a, b] = [points[low], points[high]];
    return time <= a[0] ? a[column] : a[column] + ((b[column] - a[column]) * (time - a[0])) / (b[0] - a[0]);
  }

  const count = (event, start, stop) => data.cores.reduce((sum, points, core) =>
    sum + (isShown(core) ? totalAt(points, event + 1, stop) - totalAt(points, event + 1, start) : 0), 0);

  function makePlots() {
    const width = (to - from) / BINS;
    const list = data.events.map((event, index) => ({
      name: text(event.name), estimate: event.estimate, unit: "per \u00b5s", total: count(index, from, to),
      values: Array.from({ length: BINS }, (_, bin) =>
        count(index, from + bin * width, from + (bin + 1) * width) / microseconds(width)),
    })).filter((plot, index) => plot.name != "instructions:k" || count(index, 0, end)); // a program has no kernel
    const [instructions, cycles] = ["instructions", "cycles"].map((name) => list.find((plot) => plot.name == name));
    if (instructions && cycles)
      list.unshift({ name: "instructions per cycle", estimate: true, unit: "",
        summary: `${figure(instructions.total / cycles.total || 0)} on average`,
        values: cycles.values.map((value, bin) => (value ? instructions.values[bin] / value : 0)) });
    return list;
  }

  function axisTimes() {
    const rough = microseconds(to - from) / 6, power = 10 ** Math.floor(Math.log10(rough));
    const step = ([1, 2, 5, 10].find((times) => times * power >= rough) * power * data.hz) / 1e6, times = [];
    for (let n = Math.ceil(from / step); n * step <= to; n++) times.push(n * step);
    return { step, times };
  }

  const verticals = (times, top, bottom) => times.map((time) => `M${(BINS * fraction(time)).toFixed(2)} ${top}V${bottom}`).join("");

  function chart(label, style, path, ...extras) {
    const node = html("div", { class: "chart" },
      svg("svg", { viewBox: `0 0 ${BINS} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label },
        svg("path", { class: "grid", d: verticals(axisTimes().times, 0, 100) }), svg("path", { class: style, d: path })),
      ...extras);
    const timeOf = (event) => from + (to - from) * clamp((event.clientX - node.getBoundingClientRect().left) / node.clientWidth, 0, 1);
    node.onpointerdown = (event) => { node.setPointerCapture(event.pointerId); dragged = timeOf(event); };
    node.onpointermove = (event) => point(timeOf(event));
    node.onpointerup = (event) => {
      const [start, stop] = [dragged ?? timeOf(event), timeOf(event)].sort((a, b) => a - b);
      dragged = undefined;
      if (stop - start > (to - from) / 100) zoom((start + stop) / 2, stop - start);
      else point(stop);
    };
    return node;
  }

  function plotRow(plot) {
    const peak = Math.max(...plot.values);
    const path = plot.values.map((value, bin) => `V${(100 - (76 * value) / (peak || 1)).toFixed(1)}H${bin + 1}`).join("");
    plot.reading = html("b", {});
    return html("div", { class: "row" },
      html("p", {}, html("b", {}, plot.name),
        html("small", {}, plot.estimate ? "\u2248 " : "", plot.summary ?? grouped(Math.round(plot.total)))),
      chart(plot.name, "area", `M0 100${path}V100`, html("small", {}, `peak ${figure(peak)}`)),
      html("p", {}, plot.reading, html("small", {}, plot.unit)));
  }

  function laneRow(lane) {
    const times = marks.filter((mark) => mark.kind == lane.kind).map((mark) => mark.time);
    return html("div", { class: `row lane ${lane.kind}` },
      html("p", {}, tag(lane.kind), html("small", {}, `${grouped(lane.total)} in all`)),
      chart(lane.kind, "ticks", verticals(times, 20, 100)),
      html("p", {}, html("small", {}, lane.marks.length < lane.total ? `${grouped(lane.marks.length)} kept` : "")));
  }

  function axisRow() {
    const { step, times } = axisTimes();
    return html("div", { class: "row" }, html("p", {}), html("div", { class: "axis" },
      ...times.map((time) => html("small", { style: `left: ${100 * fraction(time)}%` }, duration(time, step, to)))),
      html("p", { id: "cursor" }));
  }

  // `index` picks one of several marks at the same time.
  function point(time, index = null) {
    cursor = clamp(time, from, to);
    chosen = index;
    $("plots").style.setProperty("--cursor", `${100 * fraction(Math.min(cursor, dragged ?? cursor))}%`);
    $("plots").style.setProperty("--selection", `${(100 * Math.abs(cursor - (dragged ?? cursor))) / (to - from)}%`);
    $("cursor").textContent = `at ${moment(cursor)}`;
    for (const plot of plots)
      plot.reading.textContent = figure(plot.values[Math.min(Math.floor(BINS * fraction(cursor)), BINS - 1)]);
    const first = clamp((chosen ?? firstAfterCursor()) - (NEAR >> 1), 0, Math.max(marks.length - NEAR, 0));
    show("near", marks.slice(first, first + NEAR).map((mark, n) => row(first + n === chosen ? "current" : "",
      moment(mark.time), tag(mark.kind), text(mark.sentence), placeOf(mark))));
  }

  const placeOf = ({ core, place }) =>
    html("span", { class: "soft mono" }, `${data.cores.length > 1 ? `core ${core}, ` : ""}${text(place)}`);
  const firstAfterCursor = () => marks.filter((mark) => mark.time <= cursor).length;

  function seek(direction) {
    const index = chosen === null ? firstAfterCursor() - (direction < 0) : chosen + direction;
    if (marks[index]) point(marks[index].time, index);
  }

  function zoom(centre, span) {
    span = clamp(span, Math.min(end, Math.max(end / 1e5, 8)), end);
    from = clamp(centre - span / 2, 0, end - span);
    to = from + span;
    marks = lanes.flatMap((lane) => lane.marks.map(([time, core, sentence, place]) => ({ kind: lane.kind, time, core, sentence, place })))
      .filter((mark) => isShown(mark.core) && mark.time >= from && mark.time <= to).sort((a, b) => a.time - b.time);
    plots = makePlots();
    $("span").value = span < end ? `${duration(span)} of ${duration(end)}` : `${duration(end)} of the model's time`;
    show("plots", [...plots.map(plotRow), ...lanes.map(laneRow), axisRow()]);
    point(cursor);
  }

  // At an edge of the view, the view moves.
  function move(direction) {
    const span = to - from;
    cursor = clamp(cursor + (direction * span) / 100, 0, end);
    if (cursor < from || cursor > to) zoom(cursor, span);
    else point(cursor);
  }

  const keys = {
    ArrowLeft: () => move(-1),
    ArrowRight: () => move(1),
    Home: () => point(from),
    End: () => point(to),
    p: () => seek(-1),
    n: () => seek(1),
    "+": () => zoom(cursor, (to - from) / 2),
    "-": () => zoom(cursor, (to - from) * 2),
    0: () => zoom(0, end),
  };
  keys["="] = keys["+"];
  $("core").append(new Option("All cores", "all"), ...data.cores.map((_, core) => new Option(`Core ${core}`, core)));
  $("core").hidden = data.cores.length == 1;
  $("core").onchange = () => zoom((from + to) / 2, to - from);
  $("zoom-in").onclick = keys["+"];
  $("zoom-out").onclick = keys["-"];
  $("zoom-all").onclick = keys[0];
  show("findings", data.findings.map((finding) => row("", duration(finding.time, end / 1000, end),
    html("span", { class: `tag ${finding.error ? "finding" : "note"}` }, finding.error ? "error" : "note"),
    html("div", {}, html("b", {}, text(finding.name)), finding.count > 1 ? ` (${grouped(finding.count)} times) ` : " ",
      placeOf(finding), html("p", {}, [finding.register, finding.text].map(text).filter(Boolean).join(": ")), html("p", { class: "soft" }, text(finding.remedy))))));
  keys[0]();
  return keys;
}
