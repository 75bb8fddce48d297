
// Reads a profile in Callgrind's format, and works out inclusive counts from its calls.

const PERF_NAMES = new Map(Object.entries({ Ir: "instructions", I1mr: "L1-icache-load-misses",
  Dr: "L1-dcache-loads", Dw: "L1-dcache-stores", D1mr: "L1-dcache-load-misses" }));

// With `byName`, functions of one name are one function. That is how two builds are matched up.
function parseProfile(source, byName) {
  const profile = { events: [], functions: new Map() };
  const names = { ob: new Map(), fl: new Map(), fn: new Map() };
  let positions = 1, object = "", file = "", current, callee, isRecursive, calls = null;

  // "(7) main" defines a number, for "(7)" to use.
  function expand(kind, value) {
    const [, id, name] = /^\((\d+)\) ?(.*)/s.exec(value) ?? [, value, value];
    if (name) names[kind].set(id, name);
    return { id, name: name || (names[kind].get(id) ?? "???") };
  }

  function functionOf(value) {
    const { id, name: numbered } = expand("fn", value);
    // Callgrind writes "f'2" for the inner calls of f, and keeps a symbol's version, as in "f@@V1".
    const name = numbered.replace(/(@@?[\w.]+)?('\d+)?$/, ""), key = byName ? name : id;
    isRecursive = /'\d+$/.test(numbered);
    if (!profile.functions.has(key))
      profile.functions.set(key, { name, object: "", lines: [], callers: new Map(), callees: new Map() });
    return profile.functions.get(key);
  }

  function addCosts(fields) {
    const line = { file, number: +fields[positions - 1], costs: fields.slice(positions).map(Number) };
    current.lines.push(line);
    if (calls === null) return;
    // The outermost call includes the cost of the inner ones.
    Object.assign(line, { callee, calls }, (isRecursive || callee == current) && { costs: [] });
    if (!current.callees.has(callee)) {
      const arc = { caller: current, callee, calls: 0, cost: 0 };
      current.callees.set(callee, arc);
      callee.callers.set(current, arc);
    }
    current.callees.get(callee).calls += calls;
    calls = null;
  }

  for (const line of source.split(/\r?\n/)) {
    if (current && /^[\d+*-]/.test(line)) {
      addCosts(line.trimEnd().split(/\s+/));
      continue;
    }
    const [, key, value] = /^(\w+[=:])\s*(.*)/s.exec(line) ?? [];
    switch (key) {
      case "events:": profile.events = value.trim().split(/\s+/).map((name) => PERF_NAMES.get(name) ?? name); break;
      case "positions:": positions = value.trim().split(/\s+/).length; break;
      case "ob=": object = expand("ob", value).name; break;
      case "cob=": expand("ob", value); break;
      case "fl=": case "fi=": case "fe=": file = expand("fl", value).name; break;
      case "cfi=": case "cfl=": case "jfi=": expand("fl", value); break;
      case "fn=": current = Object.assign(functionOf(value), { object, file }); break;
      case "cfn=": callee = functionOf(value); break;
      case "calls=": calls = callee ? parseInt(value) : null; break;
    }
  }
  profile.cycles = findCycles([...profile.functions.values()]);
  return profile;
}

// The strongly connected components of the call graph, by Kosaraju's algorithm.
function findCycles(functions) {
  function postorder(start, edges, seen) {
    const order = [], stack = [[null, [start].values()]];
    while (stack.length) {
      const { done, value: next } = stack.at(-1)[1].next();
      if (done) {
        order.push(stack.pop()[0]);
      } else if (!seen.has(next)) {
        seen.add(next);
        stack.push([next, next[edges].keys()]);
      }
    }
    return order.slice(0, -1);
  }
  const forward = new Set(), backward = new Set();
  return functions.flatMap((each) => postorder(each, "callees", forward)).reverse()
    .map((each) => postorder(each, "callers", backward)).filter((cycle) => cycle.length);
}

// Sets every line's and arc's `cost`, and every function's counts, to those of one event.
// `uncalled` is the part of a function's inclusive count that it had as the first of a thread.
function measure(profile, event) {
  const column = profile.events.indexOf(event), functions = [...profile.functions.values()];
  const costOf = (arc) => arc.cost;
  for (const each of functions) {
    each.own = 0;
    for (const arc of each.callees.values()) arc.cost = 0;
    for (const line of each.lines) {
      line.cost = line.costs[column] || 0;
      if (line.callee) each.callees.get(line.callee).cost += line.cost;
      else each.own += line.cost;
    }
  }
  for (const cycle of profile.cycles) {
    // Calls within a cycle cancel out, which leaves what no caller outside it accounts for.
    for (const each of cycle) {
      each.calls = sum(each.callers.values(), (arc) => arc.calls);
      each.inclusive = sum(each.callers.values(), costOf);
      each.uncalled = each.own + sum(each.callees.values(), costOf) - each.inclusive;
    }
    const uncalled = Math.max(0, sum(cycle, (each) => each.uncalled));
    const first = cycle.reduce((a, b) => (b.uncalled > a.uncalled ? b : a));
    for (const each of cycle) each.uncalled = each == first ? uncalled : 0;
    first.inclusive += uncalled;
  }
  profile.total = sum(functions, (each) => each.own);
}
