// What a lift's interval says. Its `high` is null if it has no upper end.

const MOST_INFORMATIVE_HIGH = 5; // +500%

/** "higher" or "lower" than the baseline, once the interval shows which. */
export function direction({ low, high }) {
  if (low > 0) return "higher";
  return (high ?? Infinity) < 0 ? "lower" : null;
}

export const isTooWide = (lift) => !direction(lift) && (lift.high ?? Infinity) > MOST_INFORMATIVE_HIGH;
