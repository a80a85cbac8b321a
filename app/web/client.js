// banditd's client, for browsers and Node. client.d.ts describes it.
const DAY = 86400;
const VISITOR = "banditd_id";
const SESSION = "banditd_session";
const LOGIN = "banditd_login";
const FORCED = "banditd_forced";
const KNOWN = "banditd_arms";
// The calls that are kept until confirmed, in the order of sending, and their routes.
const KEPT = { replay: "assign", withdraw: "withdraw", link: "assign", reward: "reward" };

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const text = (id) => id?.toString();
const warn = (detail) => console.warn(`banditd: ${detail}`);
const attempt = (action) => {
  try {
    return action();
  } catch {}
};

// What is known of a person. `asked` has the times of assigns that were never answered.
const stateOf = ({ user, anonymous, arms, asked } = {}) => ({
  user,
  anonymous: { ...anonymous },
  arms: { __proto__: null, ...arms },
  asked: { __proto__: null, ...asked },
});

// Tabs share cookies and storage, so they are read at every use. If blocked, `memory` stands in.
const memory = {};
const readCookie = (name) =>
  memory[name] ?? attempt(() => decodeURIComponent(document.cookie.match(`(?:^|; )${name}=([^;]+)`)[1]));
const storage = {
  keys: () => [...(attempt(() => Object.keys(localStorage)) ?? []), ...Object.keys(memory)],
  get: (key) => memory[key] ?? attempt(() => JSON.parse(localStorage.getItem(key))),
  set(key, value) {
    delete memory[key];
    if (!attempt(() => !localStorage.setItem(key, JSON.stringify(value)))) memory[key] = value;
  },
  delete(key) {
    delete memory[key];
    attempt(() => localStorage.removeItem(key));
  },
};

function browser({ clusterId, cookieDomain, serverSetsCookie }) {
  function setCookie(name, value, seconds) {
    const secure = location.protocol == "https:" ? "Secure" : "";
    const cookie = `${name}=${encodeURIComponent(value)}; Path=/; SameSite=Lax; ${secure}`;
    const write = (seconds, domain = "") =>
      attempt(() => (document.cookie = `${cookie}; Max-Age=${seconds}; ${domain}`));
    delete memory[name];
    if (cookieDomain) {
      write(seconds, `Domain=${cookieDomain}`);
      write(0); // this host's own
    }
    if (!cookieDomain || readCookie(name) != value) write(seconds);
    if (seconds && readCookie(name) != value) memory[name] = value;
    return value;
  }

  // Safari would cut a server's cookie to 7 days if we wrote it.
  function renew(name, seconds, leave) {
    const id = readCookie(name);
    return id && (leave || !/^(\d+-){3}\d+$/.test(id)) ? id : setCookie(name, id ?? randomId(), seconds);
  }

  const person = (ids) => ids.previous_id ?? ids.user_id;
  function known(ids) {
    const own = (state) => (state?.visitor ?? person(ids)) == person(ids) && state;
    return stateOf({ ...own(storage.get(KNOWN)), ...own(attempt(() => JSON.parse(readCookie(LOGIN)))) });
  }

  const forced = new URLSearchParams(readCookie(FORCED));
  for (const [key, arm] of new URLSearchParams(location.search)) {
    if (key.startsWith("banditd.")) arm ? forced.set(key, arm) : forced.delete(key);
  }
  setCookie(FORCED, forced, text(forced) ? 1800 : 0);

  return {
    outbox: storage,
    forced: text(forced) ? forced : undefined,
    onScreen: {},
    person,
    known,
    ids() {
      const visitor = renew(VISITOR, 400 * DAY, serverSetsCookie);
      const { user } = known({ user_id: visitor });
      return {
        user_id: user ?? visitor,
        previous_id: user && visitor,
        session_id: renew(SESSION, 1800),
        cluster_id: text(clusterId),
      };
    },
    save(ids, state) {
      const { user, anonymous } = state;
      const visitor = readCookie(VISITOR);
      if (person(ids) != visitor) return; // they have logged out
      storage.set(KNOWN, { ...state, visitor });
      if (cookieDomain) setCookie(LOGIN, JSON.stringify({ user, anonymous, visitor }), 400 * DAY);
    },
    logout() {
      for (const name of [VISITOR, SESSION, LOGIN]) setCookie(name, "", 0);
      storage.delete(KNOWN);
    },
  };
}

function server() {
  const people = new Map();
  const person = (ids) => ids.user_id ?? ids.session_id ?? ids.cluster_id;
  return {
    outbox: new Map(),
    person,
    known: (ids) => stateOf(people.get(person(ids)) ?? people.get(ids.previous_id)),
    ids: ({ userId, previousId, sessionId, clusterId }) => ({
      user_id: text(userId),
      previous_id: text(previousId),
      session_id: text(sessionId),
      cluster_id: text(clusterId),
    }),
    save(ids, state) {
      people.delete(person(ids));
      if (person(ids)) people.set(person(ids), state);
      if (people.size > 20_000) people.delete(people.keys().next().value);
    },
  };
}

export function createClient(settings = {}) {
  const { url = import.meta.url.replace(/[^/]*$/, ""), token, timeout = 600 } = settings;
  const place = globalThis.document ? browser(settings) : server();
  const { outbox, person, known, forced, onScreen } = place;
  const batches = {};
  const pending = {};
  let retry;
  let failures = 0;

  function remember(ids, change) {
    const state = known(ids);
    change(state);
    place.save(ids, state);
  }

  // In ticks, so that the page's own script does not use up the time.
  async function inTime(promise) {
    await null;
    let timer;
    let ticks = 0;
    const late = new Promise((resolve) => (timer = setInterval(() => ++ticks > 5 && resolve(), timeout / 6)));
    return Promise.race([promise, late]).finally(() => clearInterval(timer));
  }

  async function post(kind, items) {
    try {
      const response = await fetch(text(url).replace(/\/$/, "") + `/${KEPT[kind] ?? kind}/batch`, {
        method: "POST",
        body: `{"items":[${items}]}`,
        headers: token ? { authorization: `Bearer ${token}` } : {},
        keepalive: kind != "assign",
        signal: AbortSignal.timeout?.(Math.ceil(timeout + 10_000)),
      });
      const answer = await response.json();
      for (const { detail } of answer.items ?? [answer]) if (detail) warn(detail);
      if (!/413|422/.test(response.status)) return answer.items;
      // One bad item must fail alone.
      return items[1] ? Promise.all(items.map(async (item) => (await post(kind, [item]))?.[0])) : [answer];
    } catch {}
  }

  async function send(kind, item) {
    if (!batches[kind] || batches[kind].items.length == 50) {
      const items = [];
      const answers = Promise.resolve().then(() => {
        delete batches[kind];
        return post(kind, items);
      });
      batches[kind] = { items, answers };
    }
    const { items, answers } = batches[kind];
    const index = items.push(attempt(() => JSON.stringify(item)) ?? "null") - 1;
    return (await answers)?.[index];
  }

  function keep(kind, item, fields) {
    const key = `banditd_${kind}:${randomId()}`;
    outbox.set(key, { item, at: Date.now(), ...fields });
    if (outbox.size > 100_000) {
      outbox.delete(outbox.keys().next().value);
      warn("the oldest call that was kept is lost");
    }
    return key;
  }

  function retryLater() {
    retry ??= setTimeout(() => {
      retry = null;
      flush();
    }, 500 * 2 ** Math.min(failures++, 4) * (1 + Math.random()));
    retry.unref?.();
  }

  // `owes` is the key of the call that makes the service agree with what was shown.
  const unconfirmed = (last) => last?.owes && outbox.get(last.owes);
  const unsettled = (ids, experiments) =>
    experiments.filter((experiment) => pending[[person(ids), experiment]] || unconfirmed(known(ids).arms[experiment]));

  // `after` has the experiments whose assigns this call must follow.
  async function deliver(key) {
    const { item, at, arm, after = [] } = outbox.get(key) ?? {};
    const ago = Math.max(0, Date.now() - at) / 1000;
    if (!(ago < 7 * DAY)) return outbox.delete(key), {};
    const kind = key.split(/[_:]/)[1];
    const early = unsettled(item, after).length;
    const time = kind == "withdraw" ? { asked_ago: ago } : kind == "reward" && !item.at && ago > 1 && { ago };
    const answer = await send(kind, { ...item, ...time });
    if (!answer || answer.status == "degraded" || early) return retryLater();
    outbox.delete(key);
    if (kind == "replay") {
      const owes = !(answer.assignment_id && answer.arm == arm) && withdraw(item, at);
      remember(item, ({ arms }) => {
        if (arms[item.experiment]?.owes == key) Object.assign(arms[item.experiment], !owes && answer, { owes });
      });
    }
    // A replay enrols after the reward was made, so there it counts from now.
    for (const experiment of after) {
      if (ago > 30 && answer.arms?.[experiment]) await deliver(keep(kind, { ...item, experiment }));
    }
    return answer;
  }

  // At once, since the page may be left, and again in its turn.
  async function deliverInTurn(kind, item, experiments) {
    const after = unsettled(item, experiments);
    const key = keep(kind, item, { after });
    const inVain = after.includes(item.experiment) && !known(item).arms[item.experiment]?.assignment_id;
    if (after.length && !inVain) deliver(key);
    for (const experiment of after) {
      const result = await pending[[person(item), experiment]]?.result;
      if (kind == "reward" && experiment == item.experiment) {
        item.assignment_id ??= result?.assignment_id;
        outbox.set(key, { ...outbox.get(key), item });
      }
      const last = known(item).arms[experiment];
      if (unconfirmed(last)) await deliver(last.owes);
    }
    return deliver(key);
  }

  async function flush() {
    for (const kind in KEPT) {
      const keys = [...outbox.keys()].filter((key) => key.startsWith(`banditd_${kind}:`));
      while (keys.length) {
        if (!(await Promise.all(keys.splice(0, 50).map(deliver))).every(Boolean)) return false;
      }
    }
    failures = 0;
    return true;
  }

  function withdraw({ experiment, user_id, previous_id, session_id, cluster_id, assignment_id }, at) {
    const key = keep("withdraw", { experiment, user_id, previous_id, session_id, cluster_id, assignment_id }, { at });
    deliver(key);
    return key;
  }

  // An arm is remembered only for its own unit.
  const scopeOf = ({ unit }, ids) => unit && (ids[`${unit}_id`] ?? randomId());
  function recall(item) {
    const last = known(item).arms[item.experiment];
    return last && last.scope == scopeOf(last, item) ? last : undefined;
  }

  // What to show, and what the service must then be told.
  function settle(item, byDefault, answer, before, held) {
    const { experiment } = item;
    const last = recall(item);
    const { scope, owes, ...seen } = last ?? byDefault;
    const again = seen.status == "default" ? byDefault : { experiment, ...seen, status: "remembered" };
    const state = known(item);
    const at = state.asked[experiment] ?? Date.now();
    const note = (shown, owes) => (state.arms[experiment] = { ...shown, scope: scopeOf(shown, item), owes });

    let result = again;
    if (answer?.detail || item.force) {
      result = answer?.arm ? answer : byDefault;
    } else if (held || (owes && owes != before?.owes)) {
      if (/paused|winner/.test(answer?.status)) result = answer;
      else if (item.enroll && held && held.item.session_id != item.session_id && again == byDefault) {
        note(seen, withdraw(item, at));
      }
    } else if (!answer || (answer.status == "degraded" && last)) {
      if (item.enroll && (again == byDefault || seen.assignment_id === null)) note(seen, withdraw(item, at));
    } else if (!(owes && answer.status == "excluded")) {
      result = answer;
      const replays = item.enroll && answer.status == "degraded" && !/request|cluster/.test(answer.unit);
      note(answer, replays && keep("replay", item, { at, arm: answer.arm }));
      if (replays) retryLater();
    }
    delete state.asked[experiment];
    if (item.enroll) place.save(item, state);
    return result;
  }

  async function assign(experiment, fallback, options = {}) {
    const { segments, context, userAgent, force = forced?.get(`banditd.${experiment}`) } = options;
    const enroll = !forced && !force && options.enroll != false;
    const ids = place.ids(options);
    const call = [person(ids), experiment];
    const { user_id, previous_id } = pending[call] ?? ids; // one unit, across a login
    const item = { experiment, segments, context, force, enroll, user_agent: userAgent, ...ids, user_id, previous_id };
    const before = recall(item);
    const held = unconfirmed(before); // so they see the same again, and we only look
    const at = Date.now();

    const answered = send("assign", { ...item, enroll: enroll && !held });
    const byDefault = { experiment, arm: fallback, payload: null, status: "default" };
    const result = inTime(answered).then((answer) => settle(item, byDefault, answer, before, held));
    if (!enroll) return result;

    pending[call] = { ...item, result };
    remember(ids, (state) => {
      state.asked[experiment] ??= at;
      if (onScreen && !previous_id) state.anonymous[experiment] = 1;
    });
    const shown = await result;
    if (pending[call]?.result == result) delete pending[call];
    if (onScreen) onScreen[call] = shown.assignment_id;
    // A request has no id but the one in its answer.
    answered.then((answer) => {
      if (answer != shown && answer?.status == "new" && answer.unit == "request") withdraw(answer, at);
    });
    return shown;
  }

  async function reward(metric, options = {}) {
    if (forced) return { status: "unassigned" };
    const { experiment, value, eventId, assignmentId, at } = options;
    const ids = place.ids(options);
    const assignment_id = assignmentId ?? onScreen?.[[person(ids), experiment]];
    const item = { experiment, metric, value, at, event_id: text(eventId) ?? randomId(), assignment_id, ...ids };
    const { arms, asked } = known(ids);
    const answer = await inTime(deliverInTurn("reward", item, Object.keys({ ...arms, ...asked })));
    return { status: answer?.detail ? "refused" : "queued", ...answer };
  }

  async function login(id) {
    if (!onScreen || !id || /^(null|undefined|None|NaN|\[object.*)$/.test(id)) return;
    if ((known(place.ids()).user ?? id) != text(id)) place.logout(); // someone else
    const experiments = Object.keys(known(place.ids()).anonymous);
    remember(place.ids(), (state) => Object.assign(state, { user: text(id), anonymous: {} }));
    const link = (experiment) => deliverInTurn("link", { experiment, enroll: false, ...place.ids() }, [experiment]);
    await inTime(Promise.all(experiments.map(link)));
  }

  login(settings.userId);
  flush();
  return { assign, reward, login, logout: () => place.logout?.(), flush };
}
