// Figures as text. What the service could not compute is null, and shows as a dash.

function formatter(options) {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? "–" : format(value).replace("-", "−"));
}

const percentTo = (digits, more) =>
  formatter({ style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits, ...more });

export const count = formatter({ maximumFractionDigits: 0 });
export const signedCount = formatter({ maximumFractionDigits: 0, signDisplay: "exceptZero" });
export const amount = formatter({ maximumSignificantDigits: 4 });
export const fine = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const share = percentTo(1);
export const rate = percentTo(2);
export const smallRate = percentTo(3);
export const change = percentTo(1, { signDisplay: "exceptZero" });
export const tick = formatter({ style: "percent", maximumFractionDigits: 3 });
export const time = (iso) => new Date(iso).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

/** Never claims certainty. */
export function chance(value) {
  if (value > 0.999) return ">99.9%";
  return value !== null && value < 0.001 ? "<0.1%" : share(value);
}
