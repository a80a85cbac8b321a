// Where an experiment stands and what to do next, in words. The list and its own page both ask here.
//
// A situation is {label, tone, group, title, reason, step?}, and a step is {purpose, change}:
// `change` holds the keys of the experiment's config that carry it out.

export const GROUPS = ["Alarms", "Needs attention", "Running", "On hold", "Finished", "Archived"];
const [ALARMS, NEEDS_ATTENTION, RUNNING, ON_HOLD, FINISHED, ARCHIVED] = GROUPS;

const PAUSE = { purpose: "To show everyone the control meanwhile", change: { status: "paused" } };
const ARCHIVE = { purpose: "To archive it once your code no longer asks for it", change: { status: "archived" } };

export const isEnrolling = ({ status, winner }) => status === "running" && !winner;

/** Paused comes before a winner, and an archived experiment answers nobody. */
export function shownToAll({ status, winner, control }) {
  if (status === "archived") return null;
  return status === "paused" ? control : winner;
}

export function whoSeesWhat({ status, winner, control }) {
  if (status === "archived") return `It assigns nobody${winner ? `, and had shipped ${winner}` : ""}.`;
  if (status === "paused") return `Everyone sees the control, ${control}${winner ? `, in place of ${winner}` : ""}.`;
  if (winner) return `Everyone sees ${winner}.`;
  return status === "closed" ? `Its units keep their arms, and newcomers see ${control}.` : null;
}

export function situationOf(experiment) {
  const { status, winner, control, recommendation } = experiment;
  const { action, arm, reason } = recommendation;
  if (status === "archived") {
    return { label: "Archived", tone: "plain", group: ARCHIVED, title: "Nothing left to do", reason: finding(recommendation) };
  }
  if (action === "investigate") {
    const step = shownToAll(experiment) === control ? status === "ended" && ARCHIVE : PAUSE;
    return { label: "Alarm", tone: "bad", group: ALARMS, title: "Investigate before you trust any figure", reason, step };
  }
  if (arm && !winner) return decision(experiment);
  if (status === "paused" || (status === "closed" && !winner)) return onHold(experiment);
  if (winner) return finished(experiment);
  return { label: "Wait", tone: "plain", group: RUNNING, title: "Keep it running", reason };
}

/** The reason to wait speaks of units to come, which is true only while they can enter. */
const finding = ({ action, reason }) => (action === "wait" ? "The data so far prove no arm better than the control." : reason);

const shipping = (arm, status) => ({
  purpose: `To show ${arm} to everyone`,
  change: status === "paused" ? { winner: arm, status: "running" } : { winner: arm },
});

function decision({ status, recommendation: { action, arm, reason } }) {
  const [label, tone, title] = action === "ship" ? ["Proven", "good", `Ship ${arm}`] : ["No gain", "accent", `Keep the control, ${arm}`];
  return { label, tone, group: NEEDS_ATTENTION, title, reason, step: shipping(arm, status) };
}

function onHold({ status, winner, recommendation }) {
  return {
    label: status === "paused" ? "Paused" : "Closed",
    tone: "warn",
    group: ON_HOLD,
    title: "No new units enter",
    reason: finding(recommendation),
    step: { purpose: winner ? `To show ${winner} again` : "To let units enter again", change: { status: "running" } },
  };
}

function finished({ status, winner, control, recommendation }) {
  const { action, arm } = recommendation;
  const title = winner === control ? `The control, ${winner}, is kept` : `${winner} is shipped`;
  const common = { label: status === "ended" ? "Ended" : "Shipped", group: FINISHED, reason: finding(recommendation) };
  if (arm && arm !== winner) return { ...common, tone: "warn", title: `${title}, though ${arm} is recommended`, step: shipping(arm, status) };
  return { ...common, tone: action === "ship" ? "good" : "plain", title, step: ARCHIVE };
}
