// The strip of all entries by lane and time.
// Idle stretches are shortened, or one wait that timed out would squash all that happened.

const canvas = byId("overview");
const GUTTER = 84, MARGIN = 24, LANE_HEIGHT = 16, LONGEST_PAUSE = 0.25;

const eventful = entries.filter((entry) => !entry.routine).flatMap((entry) => [entry.at, entry.until ?? entry.at]);
const moments = [0, ...eventful, moment].sort((a, b) => a - b);
const places = [0];
for (let index = 1; index < moments.length; index++) {
  places.push(places[index - 1] + Math.min(moments[index] - moments[index - 1], LONGEST_PAUSE));
}

/** From a moment to its place on the strip, or back. */
function convert(position, from, to) {
  let [low, high] = [0, from.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (from[middle] <= position) low = middle;
    else high = middle;
  }
  const share = Math.min(1, Math.max(0, (position - from[low]) / (from[high] - from[low] || 1)));
  return to[low] + share * (to[high] - to[low]);
}

const pixelsPerPlace = () => (canvas.clientWidth - GUTTER - MARGIN) / (places.at(-1) || 1);
const timeAt = (x) => convert((x - GUTTER) / pixelsPerPlace(), places, moments);

function drawOverview(shown, cursor) {
  const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, pixelsPerPlace()];
  if (!width) return; // a low window has no strip
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  const style = getComputedStyle(document.body);
  const lanes = Object.keys(LANES);
  const colours = {};
  for (const name of [...lanes, "bad", "faint", "rule", "ink"]) colours[name] = style.getPropertyValue(`--${name}`);
  const xOf = (at) => GUTTER + convert(at, moments, places) * scale;
  const topOf = (lane) => 5 + lanes.indexOf(lane) * LANE_HEIGHT;
  const box = (colour, ...area) => {
    pen.fillStyle = colours[colour];
    pen.fillRect(...area);
  };
  const text = (colour, ...words) => {
    pen.fillStyle = colours[colour];
    pen.fillText(...words);
  };

  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  for (const lane of lanes) {
    text(lane, LANES[lane], 16, topOf(lane) + 10);
    box("rule", GUTTER, topOf(lane) + 6, width - GUTTER - MARGIN, 1);
  }
  for (let x = GUTTER; x < width - 70; x += 110) text("faint", `${time(timeAt(x))} s`, x, height - 6);
  for (const entry of [...shown.filter((each) => !isBad(each)), ...shown.filter(isBad)]) {
    const [lane, x, end] = [laneOf(entry), xOf(entry.at), xOf(entry.until ?? entry.at)];
    const [offset, size] = entry.role === "story" ? [0, 3] : lane === "test" ? [4, 8] : [1, 11];
    box(isBad(entry) ? "bad" : lane, x, topOf(lane) + offset, Math.max(2, end - x - 1), size);
  }
  box("ink", xOf(cursor), 0, 1, height - 18);
  if (failure) box("bad", xOf(failure.at), 0, 2, height - 18);
}

/** Calls `go` with the time that a click or a key chose. Keys that follow each other are one jump. */
function onOverview(currentTime, go) {
  canvas.setAttribute("aria-valuemax", moments.at(-1).toFixed(2));
  let keyedTime = null;
  canvas.onclick = (event) => go(timeAt(event.offsetX), { isRepeat: false });
  canvas.onkeydown = (event) => {
    const [here, whole] = [convert(currentTime(), moments, places), places.at(-1)];
    const place = { ArrowLeft: here - whole / 20, ArrowRight: here + whole / 20, Home: 0, End: whole }[event.key];
    if (place === undefined || event.altKey) return;
    event.preventDefault();
    const isRepeat = keyedTime === currentTime();
    keyedTime = convert(place, places, moments);
    go(keyedTime, { isRepeat });
  };
}
