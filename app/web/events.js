// What the service has announced. The tab keeps what it has read, and asks only for what is newer.

import { get } from "./api.js";
import { element, pill } from "./dom.js";
import { time } from "./format.js";

const PAGE_SIZE = 5000;
const MOST_SHOWN = 20;
const TYPES = {
  recommendation: ["Recommendation", "accent"],
  arm_stopped: ["Arm stopped", "warn"],
  alarm: ["Alarm", "bad"],
  ended: ["Ended", "plain"],
};
const known = new Map();
let after = 0;

/** Newest first. Null for an editor's token, which opens reports but not events. */
export async function eventsOf(name) {
  try {
    while ((await readMore()) === PAGE_SIZE);
  } catch (error) {
    if (error.status === 403) return null;
    throw error;
  }
  return [...known.values()].filter(({ experiment }) => experiment === name).reverse();
}

async function readMore() {
  const { events } = await get("events", { after, limit: PAGE_SIZE });
  for (const event of events) known.set(event.id, event);
  after = Math.max(after, events.at(-1)?.id ?? 0);
  return events.length;
}

export function eventList(events) {
  if (!events) return element("li.hint", "Events need the analyst's token.");
  if (!events.length) return element("li.hint", "None yet. Recommendations, stopped arms, alarms and the end appear here.");
  const item = (event) =>
    element("li", pill(...(TYPES[event.type] ?? [event.type, "plain"])), element("time.hint", time(event.time)), element("p", event.text));
  const older = events.length - MOST_SHOWN;
  return [...events.slice(0, MOST_SHOWN).map(item), older > 0 && element("li.hint", `GET /events has ${older} more.`)];
}
