// banditd's browser client. client.d.ts describes it.
const DAY = 86400;
const VISITOR = "banditd_id";
const SESSION = "banditd_session";
const KNOWN = "banditd_arms";
const UNSENT = "banditd_reward:";

// Other tabs share cookies and storage, so they are read at every use. Where they are blocked,
// `memory` stands in for the life of the page.
const memory = {};
const attempt = (action) => {
  try {
    return action();
  } catch {}
};
const load = (key) => memory[key] ?? attempt(() => JSON.parse(localStorage.getItem(key)));
const drop = (key) => attempt(() => localStorage.removeItem(key));
const readCookie = (name) => memory[name] ?? attempt(() => document.cookie.match(`(?:^|; )${name}=([\\d-]+)`)[1]);
const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function save(key, value) {
  memory[key] = attempt(() => !localStorage.setItem(key, JSON.stringify(value))) ? undefined : value;
}

function setCookie(name, value, seconds) {
  const secure = location.protocol == "https:" ? "; Secure" : "";
  attempt(() => (document.cookie = `${name}=${value}; Max-Age=${seconds}; Path=/; SameSite=Lax${secure}`));
  delete memory[name];
  if (value && readCookie(name) != value) memory[name] = value;
  return value;
}

const renewCookie = (name, seconds) => setCookie(name, readCookie(name) ?? randomId(), seconds);

// The last arms seen, the experiments asked for anonymously, and the account last logged in.
const known = () => load(KNOWN) ?? { arms: {}, anonymous: {} };
function remember(change) {
  const state = known();
  change(state);
  save(KNOWN, state);
}

export function createClient({ url = new URL(".", import.meta.url), userId, clusterId, token, timeout = 600 } = {}) {
  const query = new URLSearchParams(location.search);
  const forcing = [...query.keys()].some((key) => key.startsWith("banditd."));
  const assigning = new Set();
  let waiting;
  let shown = {};

  const ids = () => ({
    user_id: userId || renewCookie(VISITOR, 400 * DAY),
    previous_id: userId ? readCookie(VISITOR) : undefined,
    session_id: renewCookie(SESSION, 1800),
    cluster_id: clusterId,
  });

  // A text body needs no preflight. With keepalive, the request outlives the page.
  async function post(path, items, keepalive) {
    try {
      const response = await fetch(`${url}`.replace(/\/$/, "") + path, {
        method: "POST",
        body: JSON.stringify({ items }),
        headers: token ? { authorization: `Bearer ${token}` } : {},
        keepalive,
      });
      const answer = await response.json();
      for (const { detail } of answer.items ?? [answer]) if (detail) console.warn(`banditd: ${detail}`);
      return answer.items;
    } catch {}
  }

  async function sendAssigns() {
    const batch = waiting;
    waiting = null;
    const answers = await post("/assign/batch", batch.map(([item]) => item));
    batch.forEach(([, resolve], index) => resolve(answers?.[index]));
  }

  async function assign(experiment, fallback, { segments, enroll } = {}) {
    const force = query.get(`banditd.${experiment}`) ?? undefined;
    if (!userId) remember((state) => (state.anonymous[experiment] = 1));
    const answered = new Promise((resolve) => {
      if (!waiting) setTimeout(sendAssigns);
      (waiting ??= []).push([{ experiment, segments, enroll, force, ...ids() }, resolve]);
      setTimeout(resolve, timeout);
    });
    assigning.add(answered);
    const answer = await answered;
    assigning.delete(answered);

    const byDefault = { experiment, arm: force ?? fallback, payload: null, status: "default" };
    const last = !force && Object.hasOwn(known().arms, experiment) && known().arms[experiment];
    shown[experiment] = answer?.assignment_id;
    if (last && (!answer || answer.status == "degraded")) return { experiment, ...last, status: "remembered" };
    if (!answer || answer.detail) return byDefault;
    const { arm, payload, status } = answer;
    if (!/forced|preview/.test(status)) remember((state) => (state.arms[experiment] = { arm, payload }));
    return answer;
  }

  // A reward is kept until the service confirms it. Sending one twice is safe.
  async function sendRewards(entries) {
    if (await post("/reward/batch", entries.map(([, { item }]) => item), true)) entries.forEach(([key]) => drop(key));
  }

  async function reward(metric, { experiment, value, eventId = randomId(), assignmentId } = {}) {
    if (forcing) return;
    const item = { experiment, metric, value, event_id: eventId, assignment_id: assignmentId ?? shown[experiment], ...ids() };
    const entry = [UNSENT + randomId(), { item, at: Date.now() }];
    save(...entry);
    if (assigning.size) await Promise.all(assigning); // or it would find nobody enrolled
    item.assignment_id ??= shown[experiment];
    await sendRewards([entry]);
  }

  function logout() {
    for (const name of [VISITOR, SESSION]) setCookie(name, "", 0);
    save(KNOWN, null);
    [userId, shown] = [undefined, {}];
  }

  // The account takes over the visitor's arms in every experiment, not only those on this page.
  async function login(id) {
    if (!id) return;
    if ((known().user ?? id) != id) logout(); // someone else at the same browser
    userId = id;
    remember((state) => (state.user = id));
    await Promise.all(assigning);
    const items = Object.keys(known().anonymous).map((experiment) => ({ experiment, enroll: false, ...ids() }));
    const answers = items.length && (await post("/assign/batch", items, true));
    const linked = items.filter((item, index) => answers && !/degraded|paused/.test(answers[index].status));
    remember((state) => linked.forEach(({ experiment }) => delete state.anonymous[experiment]));
  }

  login(userId);
  const keys = attempt(() => Object.keys(localStorage).filter((key) => key.startsWith(UNSENT))) ?? [];
  const unsent = keys.map((key) => [key, load(key)]).filter(([key, kept]) => Date.now() - kept?.at < 7000 * DAY || drop(key));
  if (unsent.length) sendRewards(unsent.slice(0, 50));

  return { assign, reward, login, logout };
}
