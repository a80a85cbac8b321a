// A provider for OpenFeature's server SDK. A flag is an experiment, and a tracking event is a metric.
const REASONS = {
  new: "SPLIT",
  returning: "SPLIT",
  preview: "SPLIT",
  forced: "TARGETING_MATCH",
  paused: "DISABLED",
  degraded: "UNKNOWN",
  remembered: "CACHED",
};

const given = (attributes) =>
  Object.fromEntries(Object.entries(attributes).filter(([, value]) => value != null && value !== ""));

// The targeting key is the id of the unit, of whichever kind.
function idsOf(context) {
  const { targetingKey: key, user_id = key, session_id = key, cluster_id = key, previous_id } = given(context);
  return { userId: user_id, sessionId: session_id, clusterId: cluster_id, previousId: previous_id };
}

export function createProvider(client) {
  const resolver = (type) => async (flag, byDefault, attributes = {}) => {
    const { segments, context, enroll, force, user_agent: userAgent } = given(attributes);
    const options = { ...idsOf(attributes), segments, context, enroll, force, userAgent };
    const { arm, payload, status, assignment_id, probability } = await client.assign(flag, "", options);
    if (status == "default") return { value: byDefault, reason: "DEFAULT" };
    const value = payload ?? arm;
    if (typeof value != type) {
      const errorMessage = `The arm '${arm}' has a value of type ${typeof value}.`;
      return { value: byDefault, reason: "ERROR", errorCode: "TYPE_MISMATCH", errorMessage };
    }
    const flagMetadata = given({ status, assignment_id, probability });
    return { value, variant: arm, reason: REASONS[status] ?? "STATIC", flagMetadata };
  };

  return {
    metadata: { name: "banditd" },
    runsOn: "server",
    resolveBooleanEvaluation: resolver("boolean"),
    resolveStringEvaluation: resolver("string"),
    resolveNumberEvaluation: resolver("number"),
    resolveObjectEvaluation: resolver("object"),
    track(metric, context = {}, details = {}) {
      const { value, experiment, event_id: eventId, assignment_id: assignmentId, at } = given(details);
      client.reward(metric, { ...idsOf(context), value, experiment, eventId, assignmentId, at });
    },
    async onClose() {
      await client.flush();
    },
  };
}
