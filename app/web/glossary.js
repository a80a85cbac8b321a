// The words of an experiment's page, for a newcomer.

import { element } from "./dom.js";

const MEANINGS = {
  Unit: "What is given an arm and counted once: a user, a session, a request or a cluster.",
  Pending: "A unit whose rewards may still come. After that it is mature, and only mature units decide anything.",
  Lift: "How far an arm is above or below the baseline. Its 95% interval stays valid however often you look.",
  "Rate, mean": "The reward per unit, adjusted for the arms having had their traffic at different times.",
  "Chance best": "How likely the arm is to be the best, pending units included. It is no reason to stop: go by the recommendation.",
  "Expected loss": "The expected gap between the arm's rate and the best one.",
  Traffic: "The arm's share of new units now. The policy sets it, and also gives traffic to arms that it must learn more about, such as the control, so it need not match the chance of being best.",
  Guardrail: "The harm against the control that is tolerated on a metric. An arm that is shown to do more is stopped.",
};

export const glossary = () =>
  element(
    "details.card.glossary",
    element("summary", "What the words mean"),
    element("dl", Object.entries(MEANINGS).flatMap(([word, meaning]) => [element("dt", word), element("dd", meaning)])),
  );
