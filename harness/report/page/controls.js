// Which rows show, and where the list stands. The controls and `place` are the only state, and both are kept in the
// history, so the rows always agree with them and Back undoes a jump.

const PAGE = 300; // rows drawn on each side of a place, so that a large timeline stays quick
const FAILURE = { index: null }; // the place of the failure's bar
const rows = byId("rows");
const laneBoxes = {};
const firstFault = entries.find((entry) => entry.fault || (laneOf(entry) === "fault" && entry.actor === "fault"));
let query = new Query("");
let shown = [];
// An entry, and how far below the list's top it stands. It stays the place while a filter hides it.
let place = firstFault ? { index: firstFault.index, isMarked: true } : FAILURE;
let drawnScrollTop = 0;

const counted = (count, word) => `${count.toLocaleString("en")} ${word}`;
const cursor = () => place.at ?? entries[place.index]?.at ?? moment;

/** How many of the shown entries come before the first that passes the test. */
function countBefore(test) {
  const count = shown.findIndex(test);
  return count < 0 ? shown.length : count;
}

/** The control that hides an entry, if one does. */
function hiderOf(entry) {
  if (!laneBoxes[laneOf(entry)].checked) return laneBoxes[laneOf(entry)];
  return entry.routine && !byId("routine").checked ? byId("routine") : null;
}

function reveal(entry) {
  while (hiderOf(entry)) hiderOf(entry).checked = true;
}

function pager(label, entry) {
  return button("", label, () => jump(() => (place = { index: entry.index })));
}

/** Draws the rows around the place, and gives its row. */
function draw() {
  const beforeFailure = countBefore((entry) => entry.at > moment);
  const middle = place.index === null ? beforeFailure : countBefore((entry) => entry.index >= place.index);
  const [first, last] = [Math.max(0, middle - PAGE), Math.min(shown.length, middle + PAGE)];
  const page = shown.slice(first, last).map((entry) => Object.assign(row(entry, query, follow), { entry }));
  const label = failure ? `✗ ${failure.message.split("\n")[0].slice(0, LONG)}` : "The end";
  const bar = Object.assign(make("div", failure ? "" : "passed", label), { id: "moment" });
  const target = (place.index !== null && page[Math.min(middle, last - 1) - first]) || bar;
  if (place.isMarked && target.entry?.index === place.index) target.classList.add("linked");
  if (first <= beforeFailure && beforeFailure <= last) page.splice(beforeFailure - first, 0, bar);
  if (first) page.unshift(pager(counted(first, "earlier"), shown[first]));
  if (last < shown.length) page.push(pager(counted(shown.length - last, "later"), shown[last]));
  if (!shown.length) page.unshift(make("p", "", "No row to show."));
  rows.replaceChildren(...page);

  // In a low window the page scrolls too, and only the top of the list may be in sight.
  const inSight = Math.min(rows.clientHeight, innerHeight - rows.getBoundingClientRect().top);
  const height = inSight > bar.offsetHeight + 20 ? inSight : rows.clientHeight;
  rows.style.setProperty("--out-of-sight", `${rows.clientHeight - height}px`);
  const lowest = height - target.offsetHeight - Math.min(40, height / 8);
  const depth = place.depth ?? (target === bar ? lowest : Math.max(0, Math.min(height / 3, lowest)));
  rows.scrollTop = target.offsetTop - depth;
  drawnScrollTop = rows.scrollTop;
  return target;
}

/** Once the user has scrolled, the place is the first row that is wholly in sight. */
function notePlace() {
  if (rows.scrollTop === drawnScrollTop) return;
  drawnScrollTop = rows.scrollTop;
  const top = [...rows.children].find((each) => each.entry && each.offsetTop >= rows.scrollTop);
  if (top) place = { index: top.entry.index, depth: top.offsetTop - rows.scrollTop };
}

function drawCursor() {
  canvas.setAttribute("aria-valuenow", cursor().toFixed(2));
  drawOverview(shown, cursor());
}

function refresh() {
  query = new Query(byId("filter").value);
  const matches = entries.filter((entry) => query.keeps(entry));
  shown = matches.filter((entry) => !hiderOf(entry));
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
  tellOfHidden(query.wanted.length ? matches.filter(hiderOf) : []);
  drawCursor();
  remember();
  return draw();
}

/** Makes a change to the place or the controls that Back undoes. */
function jump(change, { takesFocus = true } = {}) {
  notePlace();
  remember();
  remember("pushState");
  change();
  const target = refresh();
  if (!takesFocus) return;
  target.scrollIntoView({ block: "nearest" });
  focusOn(target);
}

/** To an entry, as from a write to its effect. The controls that hide it give way. */
function follow(entry) {
  jump(() => {
    if (!query.keeps(entry)) byId("filter").value = "";
    reveal(entry);
    place = { index: entry.index, isMarked: true };
  });
}

function goToTime(at, { isRepeat }) {
  const move = () => (place = { index: (entries.find((entry) => entry.at >= at) ?? entries.at(-1))?.index ?? null, at });
  if (!isRepeat) return jump(move, { takesFocus: false });
  move();
  refresh();
}

function tellOfHidden(hidden) {
  const notice = byId("unseen");
  const reasons = [...new Set(hidden.map((entry) => hiderOf(entry).parentElement.textContent.trim()))];
  const subject = counted(hidden.length, hidden.length === 1 ? "match is" : "matches are");
  notice.hidden = !hidden.length;
  notice.firstElementChild.textContent = hidden.length ? `${subject} hidden (${reasons.join(", ")}).` : "";
  notice.lastElementChild.onclick = () => jump(() => hidden.forEach(reveal));
}

// Back and Reload. A browser would refill the controls after the rows are drawn, so they are kept in the history.

const allBoxes = () => [...Object.values(laneBoxes), byId("routine")];

function remember(method = "replaceState") {
  try {
    history[method]({ filter: byId("filter").value, boxes: allBoxes().map((box) => box.checked), place }, "");
  } catch {
    // A sandboxed frame may have no history, and then no Back either.
  }
}

function recall() {
  if (!history.state?.place) return;
  byId("filter").value = history.state.filter;
  allBoxes().forEach((box, index) => (box.checked = history.state.boxes[index]));
  place = history.state.place;
}

// The start

for (const [lane, name] of Object.entries(LANES)) {
  laneBoxes[lane] = Object.assign(make("input", ""), { type: "checkbox", checked: true, autocomplete: "off" });
  byId("lanes").append(make("label", lane, laneBoxes[lane], ` ${name}`));
}
byId("no-script").remove();
for (const part of [document.querySelector("nav"), canvas, rows]) part.hidden = false;
document.querySelector("nav").oninput = () => {
  notePlace();
  refresh();
};
rows.onscrollend = () => {
  notePlace();
  drawCursor();
  remember();
};
byId("to-fault").hidden = !firstFault;
byId("to-fault").onclick = () => follow(firstFault);
if (!failure) byId("jump").textContent = "Go to the end";
byId("jump").onclick = () => {
  rows.scrollIntoView({ block: "nearest" });
  jump(() => (place = FAILURE));
};
onOverview(cursor, goToTime);
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").select();
};
window.onresize = drawCursor;
window.onpopstate = () => {
  recall();
  focusOn(refresh());
};
recall();
refresh();
