
const TEXT_SIZES = [15, 19, 24];
const root = document.documentElement;
const views = { time: timeView(), ...(data.windows?.length && { steps: stepView() }),
  ...(data.profile && { profile: profileView() }) };
let view, textSize = 0;

function switchTo(name) {
  if (!views[name]) return;
  view = name;
  for (const each of ["steps", "time", "profile"]) {
    $(`show-${each}`).hidden = !views[each];
    $(each).hidden = each != name;
    $(`show-${each}`).setAttribute("aria-pressed", each == name);
  }
}

const pageKeys = {
  s: () => switchTo("steps"),
  t: () => switchTo("time"),
  f: () => switchTo("profile"),
  d: () => root.classList.toggle("dark"),
  b: () => { root.style.fontSize = `${TEXT_SIZES[++textSize % TEXT_SIZES.length]}px`; },
};

document.onkeydown = (event) => {
  const key = event.key.length == 1 ? event.key.toLowerCase() : event.key;
  const action = views[view][key] ?? pageKeys[key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key == "Enter" && event.target.matches("button")) return;
  event.preventDefault();
  action();
};
$("show-steps").onclick = pageKeys.s;
$("show-time").onclick = pageKeys.t;
$("show-profile").onclick = pageKeys.f;
// After a click, Enter should zoom and not press the same button again.
document.onclick = (event) => event.detail && event.target.closest("button")?.blur();
$("theme").onclick = pageKeys.d;
$("size").onclick = pageKeys.b;
document.querySelector("nav").hidden = Object.keys(views).length == 1;
root.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
document.title = `${text(data.title)} \u2013 pmuemu`;
$("title").textContent = $("title").title = text(data.title);
$("cpu").textContent = `pmuemu \u00b7 ${text(data.cpu)}${data.cores.length > 1 ? ` \u00b7 ${data.cores.length} cores` : ""}`;
switchTo(views.steps && (data.scenario || !(data.windows[0].cut || data.windows[0].interrupt)) ? "steps"
  : views.profile ? "profile" : "time");
