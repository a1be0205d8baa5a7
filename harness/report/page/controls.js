// Which rows show, and where the list stands. The controls are the only state, so the rows always agree with them.

const PAGE = 300; // rows drawn on each side of a place, so that a large timeline stays quick
const rows = byId("rows");
const laneBoxes = {};
let query = new Query("");
let shown = [];
let cursor = moment;

const counted = (count, word) => `${count.toLocaleString("en")} ${word}`;

function countUpTo(at) {
  const index = shown.findIndex((entry) => entry.at > at);
  return index < 0 ? shown.length : index;
}

/** The control that hides an entry, if one does. */
function hiderOf(entry) {
  if (!laneBoxes[laneOf(entry)].checked) return laneBoxes[laneOf(entry)];
  return entry.routine && !byId("routine").checked ? byId("routine") : null;
}

function pager(label, index) {
  return button("", label, () => focusOn(goTo(index).row));
}

/** Draws the rows around `index`, and gives that row and the failure's bar. */
function goTo(index, { atBottom = false } = {}) {
  const [first, last] = [Math.max(0, index - PAGE), Math.min(shown.length, index + PAGE)];
  const page = shown.slice(first, last).map((entry) => row(entry, query, follow));
  const wanted = page[Math.min(index, last - 1) - first];
  const place = countUpTo(moment);
  const label = failure ? `✗ ${failure.message.split("\n")[0].slice(0, LONG)}` : "The end";
  const bar = Object.assign(make("div", failure ? "" : "passed", label), { id: "moment" });
  if (first <= place && place <= last) page.splice(place - first, 0, bar);
  if (first) page.unshift(pager(counted(first, "earlier"), first));
  if (last < shown.length) page.push(pager(counted(shown.length - last, "later"), last));
  if (!shown.length) page.unshift(make("p", "", "No row to show."));
  rows.replaceChildren(...page);

  // In a low window the page scrolls too, and only the top of the list may be in sight.
  const inSight = Math.min(rows.clientHeight, innerHeight - rows.getBoundingClientRect().top);
  const height = inSight > bar.offsetHeight + 20 ? inSight : rows.clientHeight;
  rows.style.setProperty("--out-of-sight", `${rows.clientHeight - height}px`);
  if (atBottom) rows.scrollTop = bar.offsetTop + bar.offsetHeight - height + Math.min(40, height / 8);
  else if (wanted) rows.scrollTop = wanted.offsetTop - height / 3;
  return { row: wanted ?? bar, bar };
}

function moveCursor(at) {
  cursor = at;
  canvas.setAttribute("aria-valuenow", at.toFixed(2));
  drawOverview(shown, cursor);
}

function goToFailure() {
  moveCursor(moment);
  return goTo(countUpTo(moment), { atBottom: true }).bar;
}

/** From a write to its effect, or back. The controls that hide it give way. */
function follow(entry) {
  if (!query.keeps(entry)) byId("filter").value = "";
  while (hiderOf(entry)) hiderOf(entry).checked = true;
  refresh();
  moveCursor(entry.at);
  const target = goTo(shown.indexOf(entry)).row;
  target.classList.add("linked");
  target.scrollIntoView({ block: "nearest" });
  focusOn(target);
}

function refresh() {
  query = new Query(byId("filter").value);
  const matches = entries.filter((entry) => query.keeps(entry));
  shown = matches.filter((entry) => !hiderOf(entry));
  byId("count").textContent = `${shown.length.toLocaleString("en")} of ${entries.length.toLocaleString("en")}`;
  tellOfHidden(query.wanted.length ? matches.filter(hiderOf) : []);
  goToFailure();
  remember();
}

function tellOfHidden(hidden) {
  const notice = byId("unseen");
  const reasons = [...new Set(hidden.map((entry) => hiderOf(entry).parentElement.textContent.trim()))];
  const subject = counted(hidden.length, hidden.length === 1 ? "match is" : "matches are");
  notice.hidden = !hidden.length;
  notice.firstElementChild.textContent = hidden.length ? `${subject} hidden (${reasons.join(", ")}).` : "";
  notice.lastElementChild.onclick = () => {
    for (const entry of hidden) {
      while (hiderOf(entry)) hiderOf(entry).checked = true;
    }
    refresh();
    rows.focus();
  };
}

// Back and Reload. A browser would refill the controls after the rows are drawn, so they are kept in the history.

const allBoxes = () => [...Object.values(laneBoxes), byId("routine")];

function remember() {
  try {
    history.replaceState({ filter: byId("filter").value, boxes: allBoxes().map((box) => box.checked) }, "");
  } catch {
    // A sandboxed frame may have no history, and then no Back either.
  }
}

function recall() {
  if (!history.state?.boxes) return;
  byId("filter").value = history.state.filter;
  allBoxes().forEach((box, index) => (box.checked = history.state.boxes[index]));
}

// The start

for (const [lane, name] of Object.entries(LANES)) {
  laneBoxes[lane] = Object.assign(make("input", ""), { type: "checkbox", checked: true, autocomplete: "off" });
  byId("lanes").append(make("label", lane, laneBoxes[lane], ` ${name}`));
}
byId("no-script").remove();
for (const part of [document.querySelector("nav"), canvas, rows]) part.hidden = false;
document.querySelector("nav").oninput = refresh;
if (!failure) byId("jump").textContent = "Go to the end";
byId("jump").onclick = () => {
  rows.scrollIntoView({ block: "nearest" });
  focusOn(goToFailure());
};
onOverview(() => cursor, (at) => {
  moveCursor(at);
  goTo(countUpTo(at));
});
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === byId("filter")) return;
  event.preventDefault();
  byId("filter").select();
};
window.onresize = () => drawOverview(shown, cursor);
recall();
refresh();
