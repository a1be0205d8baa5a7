"use strict";
// Names, messages and log lines are untrusted, so they only ever become text nodes.
const [header, ...entries] = JSON.parse(document.getElementById("data").textContent);
const LANES = { test: "test", fault: "faults", request: "requests", object: "objects", log: "logs" };
const PAGE = 300; // rows drawn at a time, so that a large timeline stays quick
const CLOCK = /(Time|Timestamp|[gG]eneration|At|ID)$/;
const GUTTER = 84, LANE_HEIGHT = 16;

const byId = (id) => document.getElementById(id);
const [rows, canvas, failure] = [byId("rows"), byId("overview"), header.failure];
const headline = failure?.message.split("\n")[0];
const hidden = new Set();
let shown = [], first = 0, last = 0;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

const time = (at) => `+${at.toFixed(2)}`;
const isBad = (entry) => entry.failed || entry.code === 0 || entry.code >= 400 || (entry.event && !entry.routine);
const countUpTo = (list, at) => { const index = list.findIndex((e) => e.at > at); return index < 0 ? list.length : index; };

// Rows

function folded(label, content) {
  const details = make("details", "", make("summary", "", label));
  details.addEventListener("toggle", () => details.append(...content()), { once: true });
  return details;
}

function value(tag, content) {
  const text = typeof content === "string" ? content || '""' : JSON.stringify(content);
  if (text.length <= 240) return make(tag, "", text);
  const cut = make(tag, "", `${text.slice(0, 240)}… (click for all)`);
  cut.onclick = () => cut.replaceChildren(text);
  return cut;
}

function change({ path, before, after }) {
  const sides = before === null ? [value("ins", after)]
    : after === null ? [value("del", before), " → removed"]
    : [value("del", before), " → ", value("ins", after)];
  return make("div", "", `${path} `, ...sides);
}

function changes(all, most) {
  const weight = ({ path, before }) => CLOCK.test(path) * 100 + path.split(/[.[]/).length + (before === null) / 2;
  const sorted = [...all].sort((a, b) => weight(a) - weight(b));
  const open = Math.min(most, sorted.filter((each) => weight(each) < 100).length || 1);
  const rest = sorted.slice(open);
  const lines = sorted.slice(0, open).map(change);
  if (rest.length) {
    const more = make("button", "more", `+${rest.length} more`);
    more.onclick = () => { more.parentElement.after(...rest.map(change)); more.remove(); };
    lines.at(-1).append(more);
  }
  return lines;
}

function content(entry, isCulprit) {
  const most = isCulprit || byId("filter").value ? 6 : entry.subject?.startsWith("Pod/") ? 1 : 2;
  if (entry.changes?.length) return changes(entry.changes, most);
  if (entry.object) return [folded(entry.text, () => [make("pre", "", JSON.stringify(entry.object, null, 2))])];
  const took = entry.until - entry.at >= 0.1 && `${(entry.until - entry.at).toFixed(1)} s`;
  const aside = [entry.failed && "failed", took, entry.fault].filter(Boolean).join(", ");
  return [entry.text, make("span", "aside", aside && `  (${aside})`)];
}

function row(entry) {
  const who = entry.subject ?? { request: "controller" }[entry.lane] ?? entry.lane;
  const isCulprit = entry.at === failure?.at;
  const marks = [entry.lane, entry.role, entry.routine && "routine", isBad(entry) && "bad", isCulprit && "culprit"];
  return make("div", ["row", ...marks].filter(Boolean).join(" "),
    make("span", "at", time(entry.at)), make("span", "who", who), make("div", "what", ...content(entry, isCulprit)));
}

function pager(label, index) {
  const button = make("button", "", label);
  button.onclick = () => goTo(index);
  return button;
}

function goTo(index) {
  [first, last] = [Math.max(0, index - PAGE), Math.min(shown.length, index + PAGE)];
  const page = shown.slice(first, last).map(row);
  const moment = failure ? countUpTo(shown, failure.at) : -1;
  if (first <= moment && moment <= last) {
    const mark = make("div", "", `✗ ${headline}`);
    mark.id = "moment";
    page.splice(moment - first, 0, mark);
  }
  const target = page[Math.min(index - first, page.length - 1)];
  if (first) page.unshift(pager(`${first.toLocaleString()} earlier`, first));
  if (last < shown.length) page.push(pager(`${(shown.length - last).toLocaleString()} later`, last));
  rows.replaceChildren(...page);
  if (target) rows.scrollTop = target.offsetTop - rows.clientHeight + 64;
}

const goToFailure = () => goTo(failure ? countUpTo(shown, failure.at) : 0);

function refresh() {
  const words = byId("filter").value.toLowerCase().split(/\s+/).filter((word) => word && word !== "-");
  const matches = (entry) => words.every((word) => {
    entry.haystack ??= [entry.subject, entry.text, entry.fault, ...(entry.changes ?? []).map((each) =>
      `${each.path} ${JSON.stringify([each.before, each.after])}`)].join(" ").toLowerCase();
    return word.startsWith("-") ? !entry.haystack.includes(word.slice(1)) : entry.haystack.includes(word);
  });
  const withRoutine = byId("routine").checked;
  shown = entries.filter((entry) => !hidden.has(entry.lane) && (withRoutine || !entry.routine) && matches(entry));
  byId("count").textContent = `${shown.length.toLocaleString()} of ${entries.length.toLocaleString()}`;
  goToFailure();
  draw();
}

// The overview. Idle stretches are shortened, or one wait that timed out would squash all that happened.

const moments = [0, ...entries.filter((e) => !e.routine).flatMap((e) => [e.at, e.until ?? e.at]), failure?.at ?? 0]
  .sort((a, b) => a - b);
const places = [0];
moments.slice(1).forEach((at, index) => places.push(places[index] + Math.min(at - moments[index], 0.25)));

function convert(position, from, to) {
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (from[middle] <= position) low = middle; else high = middle;
  }
  const share = Math.min(1, Math.max(0, (position - from[low]) / (from[high] - from[low] || 1)));
  return to[low] + share * (to[high] - to[low]);
}

const scale = () => (canvas.clientWidth - GUTTER - 24) / (places.at(-1) || 1);
const xOf = (at) => GUTTER + convert(at, moments, places) * scale();
const timeAt = (x) => convert((x - GUTTER) / scale(), places, moments);

function draw() {
  const [width, height, perPlace] = [canvas.clientWidth, canvas.clientHeight, scale()];
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d"), style = getComputedStyle(document.body), lanes = Object.keys(LANES);
  const colours = Object.fromEntries([...lanes, "bad", "faint", "rule"].map((n) => [n, style.getPropertyValue(`--${n}`)]));
  const top = (lane) => 5 + lanes.indexOf(lane) * LANE_HEIGHT;
  const box = (colour, ...area) => { pen.fillStyle = colours[colour]; pen.fillRect(...area); };
  const text = (colour, ...words) => { pen.fillStyle = colours[colour]; pen.fillText(...words); };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  for (const lane of lanes) {
    text(lane, LANES[lane], 16, top(lane) + 10);
    box("rule", GUTTER, top(lane) + 6, width - GUTTER - 24, 1);
  }
  for (let x = GUTTER; x < width - 70; x += 110) text("faint", `${time(timeAt(x))} s`, x, height - 6);
  for (const entry of [...shown.filter((e) => !isBad(e)), ...shown.filter(isBad)]) {
    const [x, end] = [entry.at, entry.until ?? entry.at].map((at) => GUTTER + convert(at, moments, places) * perPlace);
    const [offset, size] = entry.role === "story" ? [0, 3] : entry.lane === "test" ? [4, 8] : [1, 11];
    box(isBad(entry) ? "bad" : entry.lane, x, top(entry.lane) + offset, Math.max(2, end - x - 1), size);
  }
  if (failure) box("bad", xOf(failure.at), 0, 2, height - 18);
}

// The start

function notice(className, title, lines) {
  byId("verdict").append(make("div", className, make("b", "", title), make("pre", "", lines.join("\n"))));
}

document.title = byId("test").textContent = header.test;
if (failure) notice("failure", headline, failure.message.split("\n").slice(1).map((line) => line.replace(/^ {2}/, "")));
if (header.hints.length) notice("hints", "Likely cause", header.hints);
if (header.omissions.length) notice("omissions", "Not everything is here", header.omissions);
for (const [lane, name] of Object.entries(LANES)) {
  const box = Object.assign(make("input", ""), { type: "checkbox", checked: true, name: lane });
  box.onchange = () => { box.checked ? hidden.delete(lane) : hidden.add(lane); refresh(); };
  byId("lanes").append(make("label", lane, box, ` ${name}`));
}
byId("filter").oninput = byId("routine").onchange = refresh;
byId("jump").onclick = goToFailure;
byId("jump").hidden = !failure;
canvas.onclick = (event) => goTo(countUpTo(shown, timeAt(event.offsetX)));
window.onresize = draw;
refresh();
