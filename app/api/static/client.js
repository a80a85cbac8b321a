// banditd's browser client. client.d.ts describes it.
const DAY = 86400;
const ARMS = "banditd_arms";
const UNSENT = "banditd_reward:";

// Cookies and storage throw where they are blocked; the client then lives for one page.
const attempt = (action) => {
  try {
    return action();
  } catch {}
};
const load = (key) => attempt(() => JSON.parse(localStorage.getItem(key)));
const save = (key, value) => attempt(() => localStorage.setItem(key, JSON.stringify(value)));
const drop = (key) => attempt(() => localStorage.removeItem(key));
const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const cookie = (name) => attempt(() => document.cookie.match(`(?:^|; )${name}=([\\d-]+)`)[1]);

function setCookie(name, value, seconds) {
  const secure = location.protocol == "https:" ? "; Secure" : "";
  attempt(() => (document.cookie = `${name}=${value}; Max-Age=${seconds}; Path=/; SameSite=Lax${secure}`));
  return value;
}

export function createClient({ url = new URL(".", import.meta.url), userId, clusterId, token, timeout = 600 } = {}) {
  const query = new URLSearchParams(location.search);
  const forcing = [...query.keys()].some((key) => key.startsWith("banditd."));
  let known = load(ARMS) ?? { arms: {} };
  let anonymousId = cookie("banditd_id");
  let sessionId, waiting, shown = {};

  function ids() {
    if (!userId) anonymousId = setCookie("banditd_id", anonymousId ?? randomId(), 400 * DAY);
    sessionId = setCookie("banditd_session", cookie("banditd_session") ?? sessionId ?? randomId(), 1800);
    const previous_id = userId ? anonymousId : undefined;
    return { user_id: userId || anonymousId, previous_id, session_id: sessionId, cluster_id: clusterId };
  }

  // A text body needs no preflight. With keepalive, the request outlives the page.
  async function post(path, items, keepalive) {
    const response = await fetch(`${url}`.replace(/\/$/, "") + path, {
      method: "POST",
      body: JSON.stringify({ items }),
      headers: token ? { authorization: `Bearer ${token}` } : {},
      keepalive,
    });
    if (!response.ok) throw Error((await response.json()).detail);
    const answers = (await response.json()).items;
    for (const { detail } of answers) if (detail) console.warn(`banditd: ${detail}`);
    return answers;
  }

  function assign(experiment, fallback, { segments, enroll } = {}) {
    return new Promise((resolve) => {
      const force = query.get(`banditd.${experiment}`) ?? undefined;
      const byDefault = { experiment, arm: fallback, payload: null, status: "default" };
      const last = !force && Object.hasOwn(known.arms, experiment) && known.arms[experiment];
      const unanswered = last ? { ...byDefault, ...last, status: "remembered" } : { ...byDefault, arm: force ?? fallback };
      const settle = (answer) => {
        if (!answer || (answer.status == "degraded" && last)) return resolve(unanswered);
        if (answer.detail) return resolve(byDefault);
        if (!/forced|preview/.test(answer.status)) {
          shown[experiment] = answer.assignment_id;
          known.arms[experiment] = { arm: answer.arm, payload: answer.payload };
          save(ARMS, known);
        }
        resolve(answer);
      };
      if (!waiting) setTimeout(sendAssigns);
      (waiting ??= []).push([{ experiment, segments, enroll, force, ...ids() }, settle]);
      setTimeout(settle, timeout);
    });
  }

  async function sendAssigns() {
    const batch = waiting;
    waiting = null;
    const answers = await post("/assign/batch", batch.map(([item]) => item)).catch(() => []);
    batch.forEach(([, settle], index) => settle(answers[index]));
  }

  // A reward is kept until the service confirms it. Sending one twice is safe.
  const sendRewards = (entries) =>
    post("/reward/batch", entries.map(([, { item }]) => item), true).then(
      () => entries.forEach(([key]) => drop(key)),
      () => {},
    );

  async function reward(metric, { experiment, value, eventId = randomId(), assignmentId = shown[experiment] } = {}) {
    if (forcing) return;
    const item = { experiment, metric, value, event_id: eventId, assignment_id: assignmentId, ...ids() };
    const entry = [UNSENT + randomId(), { item, at: Date.now() }];
    save(...entry);
    await sendRewards([entry]);
  }

  function logout() {
    userId = anonymousId = sessionId = undefined;
    for (const name of ["banditd_id", "banditd_session"]) setCookie(name, "", 0);
    save(ARMS, (known = { arms: {} }));
    shown = {};
  }

  // The account takes over the visitor's arms in every experiment, not only those on this page.
  async function login(id) {
    if (known.user && known.user != id) logout(); // someone else at the same browser
    userId = id;
    if (known.user == id) return;
    const items = Object.keys(known.arms).map((experiment) => ({ experiment, enroll: false, ...ids() }));
    const answers = items.length ? await post("/assign/batch", items, true).catch(() => null) : [];
    if (userId == id && answers?.every(({ status }) => status != "degraded")) save(ARMS, (known = { ...known, user: id }));
  }

  if (userId) login(userId);
  const keys = attempt(() => Object.keys(localStorage).filter((key) => key.startsWith(UNSENT))) ?? [];
  const unsent = keys.map((key) => [key, load(key)]).filter(([key, kept]) => Date.now() - kept?.at < 7000 * DAY || drop(key));
  if (unsent.length) sendRewards(unsent.slice(0, 50));

  return { assign, reward, login, logout };
}
