
// A flame graph, with its root at the top. A profile holds calls from one function to another and
// not whole stacks, so a box gets the share of a function's callees that it has of the function.
// `paint` gives a function's attributes, and `describe` a box's text; `onChoose` hears of a function.
function flameGraph({ paint, describe, onChoose }) {
  const NARROWEST = 1 / 800, DEEPEST = 120;
  let top, zoomed, cursor, boxes;

  const pathTo = (box) => (box ? [...pathTo(box.parent), box] : []);

  function childrenOf(box) {
    if (box.children) return box.children;
    const above = new Set(pathTo(box).map((each) => each.owner));
    const arcs = box.arcs ?? [...box.owner.callees.values()].filter((arc) => !above.has(arc.callee));
    const whole = Math.max(box.owner.inclusive, sum(arcs, (arc) => arc.cost));
    return (box.children = arcs.filter((arc) => arc.cost).sort((a, b) => b.cost - a.cost).map((arc) => ({
      owner: arc.callee, parent: box, depth: box.depth + 1, cost: (arc.cost * box.cost) / whole,
      isExact: box.isExact && box.cost == whole && whole == box.owner.inclusive })));
  }

  function place(box, left, width) {
    box.node = html("div", { style: `left: ${100 * left}%; width: ${100 * width}%; --depth: ${box.depth}` },
      html("span", {}, width > 0.02 ? brief(box.owner.name) : ""));
    box.node.onclick = () => zoom(box);
    box.node.onpointerenter = () => tell(box);
    boxes.push(box);
  }

  function placeTree(box, left) {
    place(box, left, box.cost / zoomed.cost || 1);
    for (const child of box.depth - zoomed.depth < DEEPEST ? childrenOf(box) : []) {
      if (child.cost < NARROWEST * zoomed.cost) break;
      placeTree(child, left);
      left += child.cost / zoomed.cost;
    }
  }

  const tell = (box) => $("box").replaceChildren(html("b", {}, brief(box.owner.name)), html("span", {}, describe(box)));

  function repaint() {
    for (const box of boxes) {
      const { style, tint } = box == top ? { style: "top" } : paint(box.owner);
      box.node.className = `${style}${box.depth < zoomed.depth ? " above" : ""}${box == cursor ? " cursor" : ""}`;
      box.node.style.setProperty("--tint", tint ?? 0);
    }
    tell(cursor);
  }

  function point(box) {
    if (!box) return;
    cursor = box;
    // Scrolls the graph, and leaves the page where it is.
    const { offsetTop, offsetHeight } = box.node, frame = $("flame");
    const above = Math.floor(frame.clientHeight / offsetHeight) - 3;
    frame.scrollTop = clamp(frame.scrollTop, offsetTop - above * offsetHeight, offsetTop - offsetHeight);
    if (box == top) repaint();
    else onChoose(box.owner);
  }

  function draw(box) {
    zoomed = box;
    boxes = [];
    for (const above of pathTo(box.parent)) place(above, 0, 1);
    placeTree(box, 0);
    $("flame").replaceChildren(...boxes.map((each) => each.node));
  }

  function zoom(box, pointed = box) {
    draw(box);
    point(boxes.includes(pointed) ? pointed : box);
  }

  function sideways(direction) {
    const level = boxes.filter((box) => box.depth == cursor.depth);
    point(level[level.indexOf(cursor) + direction]);
  }

  const widest = (list) => list.reduce((a, b) => (b.cost > a.cost ? b : a), list[0]);

  $("flame").onpointerleave = () => tell(cursor);
  return {
    repaint,
    // Starts afresh from a profile's counts, zoomed in as far along the same calls as they allow.
    load(profile) {
      const path = pathTo(zoomed).slice(1);
      let box = (top = { owner: { name: "all", inclusive: profile.total }, depth: 0, cost: profile.total, isExact: true,
        arcs: [...profile.functions.values()].map((callee) => ({ callee, cost: callee.uncalled })) });
      path.every(({ owner }) => box != (box = childrenOf(box).find((child) => child.owner == owner) ?? box));
      draw((cursor = box));
    },
    // Goes to a function's widest box. False if none is in view.
    reveal(owner) {
      const box = widest(boxes.filter((each) => each.owner == owner));
      point(box);
      return Boolean(box);
    },
    seek(direction, wanted) {
      const at = boxes.indexOf(cursor), order = [...boxes.slice(at + 1), ...boxes.slice(0, at)];
      point((direction < 0 ? order.reverse() : order).find((box) => box != top && wanted(box.owner)));
    },
    keys: {
      ArrowUp: () => point(cursor.parent),
      ArrowDown: () => point(boxes.find((box) => box.parent == cursor)),
      ArrowLeft: () => sideways(-1),
      ArrowRight: () => sideways(1),
      Enter: () => zoom(cursor),
      "+": () => zoom(cursor),
      "=": () => zoom(cursor),
      "-": () => zoom(zoomed.parent ?? top, cursor),
      0: () => zoom(top, cursor),
    },
  };
}
