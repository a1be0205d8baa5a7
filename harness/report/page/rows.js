"use strict";
// How one entry reads as a row, and what the filter finds in it.
// Names, messages and log lines are untrusted, so they only ever become text nodes.

const byId = (id) => document.getElementById(id);
const [header, ...entries] = JSON.parse(byId("data").textContent);
const failure = header.failure; // null for a run that passed
const moment = failure?.at ?? entries.at(-1)?.at ?? 0;

const LANES = { test: "test", fault: "faults", request: "requests", object: "objects", log: "logs" };
const CLOCK = /(Time|Timestamp|[gG]eneration|At|ID)$/;
const ERROR_LINE = new RegExp(header.errorLine);
const LONG = 240; // characters of a value that show at first
const CONTEXT = 40; // those kept before a difference or a match

const writes = new Map(entries.filter((entry) => "id" in entry).map((entry) => [entry.id, entry]));
for (const [index, entry] of entries.entries()) {
  entry.index = index;
  entry.write = writes.get(entry.cause);
  if (entry.write) entry.write.effect ??= entry;
}

const time = (at) => `+${at.toFixed(2)}`;
const asText = (value) => (typeof value === "string" ? value || '""' : JSON.stringify(value));
const bodyOf = (entry) => JSON.stringify(entry.object, null, 2);

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function button(className, label, action) {
  return Object.assign(make("button", className, label), { type: "button", onclick: action });
}

/** The file has more lanes than the page. Those go with whoever acted. */
function laneOf(entry) {
  if (entry.lane in LANES) return entry.lane;
  if (entry.event === "crash" || entry.event === "death") return "fault";
  return entry.actor === "test" || entry.actor === "fault" ? entry.actor : "request";
}

function isBad(entry) {
  if (entry.lane === "object") return entry.event && !entry.routine;
  if (entry.lane === "log") return (entry.isError ??= ERROR_LINE.test(entry.text));
  return entry.failed || entry.code === 0 || entry.code >= 400 || entry.event === "death";
}

function whoOf(entry) {
  if (entry.lane === "log") return `${entry.actor ?? "controller"} log`;
  return entry.subject ?? entry.actor ?? (entry.lane === "request" ? "controller" : entry.lane);
}

function asideOf(entry) {
  const seconds = entry.until - entry.at;
  const isElsewhere = entry.namespace && entry.namespace !== header.namespace;
  const parts = [entry.failed && "failed", seconds >= 0.1 && `${seconds.toFixed(1)} s`, entry.fault];
  const text = [...parts, isElsewhere && `in ${entry.namespace}`].filter(Boolean).join(", ");
  return text && `(${text})`;
}

function linkOf(entry) {
  if (entry.write) return { label: `by ${whoOf(entry.write)}`, target: entry.write };
  return entry.effect && { label: "its effect", target: entry.effect };
}

function changeText({ path, before, after }) {
  if (before === null) return `${path} ${asText(after)}`;
  return `${path} ${asText(before)} → ${after === null ? "removed" : asText(after)}`;
}

// The filter

/** All that the row shows or can unfold. */
function haystack(entry) {
  if (!entry.haystack) {
    const parts = [time(entry.at), whoOf(entry), entry.text, asideOf(entry), linkOf(entry)?.label];
    parts.push(entry.object && bodyOf(entry), ...(entry.changes ?? []).map(changeText));
    entry.haystack = parts.join("\n");
  }
  return entry.haystack;
}

/** A number is found only whole, maybe with a unit, so that 409 is not found in a UID, a hash or a time. */
function patternOf(word) {
  if (!/^\d+$/.test(word)) return word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  return `(?<![\\da-z]|\\d\\.)${word}(?=(?:m?s|[mh]|[kmg]i)?(?![\\da-z]|-[\\da-f]{4}))`;
}

class Query {
  constructor(text) {
    const words = text.split(/\s+/).filter((word) => word && word !== "-");
    const compiled = (word) => new RegExp(patternOf(word), "i");
    const longestFirst = words.filter((word) => !word.startsWith("-")).sort((a, b) => b.length - a.length);
    this.wanted = longestFirst.map(compiled);
    this.unwanted = words.filter((word) => word.startsWith("-")).map((word) => compiled(word.slice(1)));
    this.pattern = new RegExp(`(${longestFirst.map(patternOf).join("|") || "(?!)"})`, "i");
  }

  keeps(entry) {
    const has = (pattern) => pattern.test(haystack(entry));
    return this.wanted.every(has) && !this.unwanted.some(has);
  }

  /** The text as nodes, with each match marked. */
  marked(text) {
    const pieces = text.split(this.pattern, 2001);
    const rest = text.slice(pieces.join("").length);
    return [...pieces.map((piece, index) => (index % 2 ? make("mark", "", piece) : piece)), rest];
  }
}

// Rows

/** A long text opens at its first match, or else at `from`, with a button for the whole. */
function clipped(tag, text, query, from = 0, most = LONG) {
  if (text.length <= most) return make(tag, "", ...query.marked(text));
  const match = text.search(query.pattern);
  const start = Math.max(0, (match < 0 ? from : match) - CONTEXT);
  const part = `${start ? "…" : ""}${text.slice(start, start + most)}${start + most < text.length ? "…" : ""}`;
  const element = make(tag, "", ...query.marked(part));
  element.append(button("all", "show all", () => {
    element.replaceChildren(...query.marked(text));
    focusOn(element);
  }));
  return element;
}

function focusOn(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function changeLine({ path, before, after }, query) {
  const [old, now] = [asText(before), asText(after)];
  let same = 0;
  while (same < old.length && old[same] === now[same]) same++;
  const line = make("div", "", ...query.marked(`${path} `));
  if (before !== null) line.append(clipped("del", old, query, same), ...query.marked(" → "));
  line.append(...(after === null ? query.marked("removed") : [clipped("ins", now, query, same)]));
  return line;
}

/** What the filter found comes first, then what the failed expectation is about. Clocks come last, folded. */
function changeLines(entry, query, most) {
  const ranked = entry.changes.map((change) => {
    const isWanted = query.pattern.test(changeText(change)) ? 2 : entry.about?.includes(change.path) ? 1 : 0;
    const depth = change.path.split(/[.[]/).length + (change.before === null) / 2;
    return { change, isWanted, isClock: CLOCK.test(change.path), depth };
  });
  ranked.sort((a, b) => b.isWanted - a.isWanted || a.isClock - b.isClock || a.depth - b.depth);
  const telling = ranked.filter((each) => each.isWanted || !each.isClock).length;
  const wanted = ranked.filter((each) => each.isWanted).length;
  const open = Math.max(1, Math.min(telling, most), Math.min(wanted, 20));
  const lines = ranked.slice(0, open).map((each) => changeLine(each.change, query));
  if (ranked.length > open) {
    const more = button("more", `+${ranked.length - open} more`, () => {
      const rest = ranked.slice(open).map((each) => changeLine(each.change, query));
      lines.at(-1).after(...rest);
      more.remove();
      focusOn(rest[0]);
    });
    lines.at(-1).append(more);
  }
  return lines;
}

/** A created object is folded. Its lines that the filter found show beneath. */
function createdLines(entry, query) {
  const details = make("details", "", make("summary", "", ...query.marked(entry.text)));
  const unfold = () => details.append(make("pre", "", ...query.marked(bodyOf(entry))));
  details.addEventListener("toggle", unfold, { once: true });
  const found = query.wanted.length ? bodyOf(entry).split("\n").filter((line) => query.pattern.test(line)) : [];
  const lines = found.slice(0, 4).map((line) => make("div", "found", clipped("span", line.trim(), query)));
  if (found.length > 4) lines.push(make("div", "found", `and ${found.length - 4} more lines`));
  return [details, ...lines];
}

function row(entry, query, follow) {
  const isCulprit = entry.at === failure?.at && entry.lane === "object";
  const what = make("div", "what");
  if (entry.changes?.length) {
    what.append(...changeLines(entry, query, isCulprit ? 6 : entry.subject?.startsWith("Pod/") ? 1 : 2));
  } else if (entry.object) {
    what.append(...createdLines(entry, query));
  } else {
    what.append(clipped("span", entry.text.trim() ? entry.text : "(an empty line)", query, 0, 8 * LONG));
  }
  const aside = make("span", "aside", ...query.marked(asideOf(entry)));
  const link = linkOf(entry);
  if (link) {
    const anchor = Object.assign(make("a", "", ...query.marked(link.label)), { href: "#" });
    anchor.onclick = (event) => {
      event.preventDefault();
      follow(link.target);
    };
    aside.append(" ", anchor);
  }
  const marks = [laneOf(entry), entry.role, entry.routine && "routine", isBad(entry) && "bad", isCulprit && "culprit"];
  const at = make("span", "at", ...query.marked(time(entry.at)));
  const who = make("span", "who", ...query.marked(whoOf(entry)));
  return make("div", ["row", ...marks].filter(Boolean).join(" "), at, who, what, aside);
}
