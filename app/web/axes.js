// Where an axis has its ticks, and what they say. A tick is [value, label].

const [MINUTE, HOUR, DAY] = [60, 3600, 86400];
const MONTH = 30 * DAY;
const TIME_STEPS = [
  ...[1, 2, 5, 10, 15, 30].flatMap((count) => [count, count * MINUTE]),
  ...[1, 2, 3, 6, 12].flatMap((count) => [count * HOUR, count * MONTH]),
  ...[1, 2, 4, 7, 14].map((count) => count * DAY),
].sort((one, other) => one - other);

/** At most about `most` round numbers in the range. */
export function numberTicks([low, high], most, label) {
  const least = (high - low) / most;
  const magnitude = 10 ** Math.floor(Math.log10(least));
  const step = magnitude * [1, 2, 2.5, 5, 10].find((multiple) => multiple * magnitude >= least);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
  return values.map((value) => [value, label(value)]);
}

/** Round times by the reader's own clock, in a range of Unix seconds. */
export function timeTicks([low, high], most) {
  const step = TIME_STEPS.find((each) => each * most >= high - low) ?? TIME_STEPS.at(-1);
  const start = new Date(low * 1000);
  const [year, month, day] = [start.getFullYear(), start.getMonth(), start.getDate()];
  // Date carries over what is too large for a field, and knows of short months and summer time.
  const nth = (index) =>
    step >= MONTH ? new Date(year, (index * step) / MONTH) : new Date(year, month, day, 0, 0, index * step);
  const secondOfDay = start.getHours() * HOUR + start.getMinutes() * MINUTE;
  const ticks = [];
  for (let index = step < DAY ? Math.floor(secondOfDay / step) : 0; nth(index) <= high * 1000; index++) {
    if (nth(index) >= start) ticks.push([nth(index) / 1000, timeLabel(nth(index), step)]);
  }
  return ticks;
}

function timeLabel(time, step) {
  const written = (style) => time.toLocaleString("en", { hourCycle: "h23", ...style });
  if (step >= MONTH) return written({ month: "short", year: "numeric" });
  const isMidnight = !(time.getHours() || time.getMinutes() || time.getSeconds());
  if (step >= DAY || isMidnight) return written({ month: "short", day: "numeric" });
  return written({ hour: "2-digit", minute: "2-digit", second: step < MINUTE ? "2-digit" : undefined });
}
