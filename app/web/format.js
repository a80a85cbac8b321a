// Figures as text. What the service could not compute is null, and shows as a dash.

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
}

const percentTo = (digits, more) =>
  formatter({ style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits, ...more });

export const count = formatter({ maximumFractionDigits: 0 });
export const total = formatter({ maximumFractionDigits: 0, maximumSignificantDigits: 3, roundingPriority: "morePrecision" });
export const amount = formatter({ maximumSignificantDigits: 4 });
export const fine = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const share = percentTo(1);
export const rate = percentTo(2);
export const smallRate = percentTo(3);
export const change = percentTo(1, { signDisplay: "exceptZero" });
export const tick = formatter({ style: "percent", maximumFractionDigits: 3 });
export const signed = (write, value) => (value > 0 ? "+" : "") + write(value);
export const rateOf = ({ kind }) => (kind === "binary" ? rate : amount);
export const interval = ({ low, high }) => (high === null ? `${change(low)} or more` : `${change(low)} to ${change(high)}`);
export const clock = (when) => new Date(when).toLocaleTimeString("en", { hourCycle: "h23" });
export const time = (iso) => new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

const SECONDS_PER = { day: 86_400, hour: 3600, minute: 60 };

/** Such as "in 3 days" or "12 seconds ago". */
export function fromNow(when) {
  const seconds = (new Date(when) - Date.now()) / 1000;
  const [unit, size] = Object.entries(SECONDS_PER).find(([, size]) => Math.abs(seconds) >= 1.5 * size) ?? ["second", 1];
  return new Intl.RelativeTimeFormat("en").format(Math.round(seconds / size), unit);
}

/** Never claims certainty. */
export function chance(value) {
  if (value > 0.999) return ">99.9%";
  return value !== null && value < 0.001 ? "<0.1%" : share(value);
}
