
// The panel that shows one function: its callers, and its source lines with their counts and calls.
// `share` formats a count as a part of the total, and `onChoose` hears of a function that is clicked.
function showFunction(owner, share, onChoose) {
  const CONTEXT = 3, CALLERS = 6;
  const most = owner.lines.reduce((peak, line) => Math.max(peak, line.cost), 1);
  const hottest = owner.lines.find((line) => line.cost == most);

  function link(target) {
    const node = html("button", { class: "link", title: target.name }, brief(target.name));
    node.onclick = () => onChoose(target);
    return node;
  }

  const costRow = (style, cost, number, ...content) =>
    html("tr", { class: style, style: `--heat: ${Math.min(cost / most, 1)}` },
      html("td", {}, cost ? grouped(cost) : ""), html("td", {}, cost ? share(cost) : ""),
      html("td", {}, number), html("td", {}, ...content));
  const heading = (...content) => html("tr", {}, html("th", { colspan: 4 }, ...content));

  function lineRows(number, code, lines = []) {
    const own = sum(lines, (line) => (line.callee ? 0 : line.cost));
    const calls = lines.filter((line) => line.callee).sort((a, b) => b.cost - a.cost);
    const rows = [costRow("line", own, number || "", code ?? html("span", { class: "soft" }, number ? "" : "its own code")),
      ...calls.map((call) => costRow("call", call.cost, "", `\u21b3 ${plural(call.calls, "call")} to `, link(call.callee)))];
    rows[0].classList.toggle("hottest", lines.includes(hottest));
    return rows;
  }

  function fileRows([file, lines]) {
    const code = Object.hasOwn(data.sources, file) ? data.sources[file].replace(/\n$/, "").split(/\r?\n/) : [];
    const byNumber = Map.groupBy(lines, (line) => line.number), numbers = new Set(byNumber.keys());
    for (const number of byNumber.keys())
      for (let near = Math.max(number - CONTEXT, 1); number && near <= Math.min(number + CONTEXT, code.length); near++)
        numbers.add(near);
    return [file == "???" ? heading("No source lines ", html("small", {}, "compile with -g to see them"))
      : heading(file, code.length ? "" : html("small", {}, " its text is not in this page")),
    ...[...numbers].sort((a, b) => a - b).flatMap((number, index) => [
      ...(index && code.length && !numbers.has(number - 1) ? [costRow("gap", 0, "\u22ee")] : []),
      ...lineRows(number, code[number - 1], byNumber.get(number))])];
  }

  const callers = [...owner.callers.values()].sort((a, b) => b.cost - a.cost);
  const files = [...Map.groupBy(owner.lines, (line) => line.file)]
    .sort(([a], [b]) => (b == owner.file) - (a == owner.file));
  $("function").replaceChildren(brief(owner.name), html("small", {}, baseName(owner.object)));
  $("function").title = owner.name;
  $("source").replaceChildren(fill(new DocumentFragment(), {}, [
    ...(callers.length ? [heading("Callers ",
      html("small", {}, callers.length > CALLERS ? `the first ${CALLERS} of ${grouped(callers.length)}` : ""))] : []),
    ...callers.slice(0, CALLERS).map((arc) => costRow("call", arc.cost, "", `${plural(arc.calls, "call")} from `, link(arc.caller))),
    ...(files.length ? files.flatMap(fileRows) : [heading("It has no counts in this run")])]));

  const frame = $("source").closest(".scroll"), hot = $("source").querySelector(".hottest");
  frame.scrollTop = hot && hot.offsetTop > frame.clientHeight * 0.8 ? hot.offsetTop - frame.clientHeight / 2 : 0;
}
