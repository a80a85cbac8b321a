const DAY = 86400;
// Calls that are kept until confirmed, in order.
const routes = { replay: "assign", withdraw: "withdraw", link: "assign", reward: "reward" };

const randomId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const text = (id) => id?.toString();
const warn = (detail) => console.warn(`banditd: ${detail}`);
const attempt = (action) => {
  try {
    return action();
  } catch {}
};

// `asked` has the times of unanswered assigns.
const stateOf = (state) => ({
  user: state?.user,
  anonymous: { ...state?.anonymous },
  arms: { __proto__: null, ...state?.arms },
  asked: { __proto__: null, ...state?.asked },
});

// For blocked cookies and storage.
const memory = {};
const readCookie = (name) =>
  memory[name] ?? attempt(() => decodeURIComponent(document.cookie.match(`(^|; )${name}=([^;]+)`)[2]));
const storage = {
  keys: () => Object.keys({ ...attempt(() => localStorage), ...memory }),
  get: (key) => memory[key] ?? attempt(() => JSON.parse(localStorage.getItem(key))),
  set(key, value) {
    delete memory[key];
    if (!attempt(() => (localStorage[key] = JSON.stringify(value)))) memory[key] = value;
  },
  delete(key) {
    delete memory[key];
    attempt(() => delete localStorage[key]);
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
      write(0); // the host's own
    }
    if (!cookieDomain || readCookie(name) != value) write(seconds);
    if (seconds && readCookie(name) != value) memory[name] = value;
    return value;
  }

  // Safari cuts a server's cookie to 7 days if a script sets it.
  function renew(name, seconds, leave) {
    const id = readCookie(name);
    return id && (leave || !/^(\d+-){3}\d+$/.test(id)) ? id : setCookie(name, id ?? randomId(), seconds);
  }

  const person = (ids) => ids.previous_id ?? ids.user_id;
  function known(ids) {
    const own = (state) => (state?.visitor ?? person(ids)) == person(ids) && state;
    return stateOf({ ...own(storage.get("banditd_arms")), ...own(attempt(() => JSON.parse(readCookie("banditd_login")))) });
  }

  const forced = new URLSearchParams(readCookie("banditd_forced"));
  for (const [key, arm] of new URLSearchParams(location.search)) {
    if (key.startsWith("banditd.")) arm ? forced.set(key, arm) : forced.delete(key);
  }
  setCookie("banditd_forced", forced, text(forced) ? 1800 : 0);

  return {
    outbox: storage,
    forced: text(forced) ? forced : undefined,
    onScreen: {},
    person,
    known,
    ids() {
      const visitor = renew("banditd_id", 400 * DAY, serverSetsCookie);
      const { user } = known({ user_id: visitor });
      return {
        user_id: user ?? visitor,
        previous_id: user && visitor,
        session_id: renew("banditd_session", 1800),
        cluster_id: text(clusterId),
      };
    },
    save(ids, state) {
      const { user, anonymous } = state;
      const visitor = readCookie("banditd_id");
      if (person(ids) != visitor) return; // logged out
      storage.set("banditd_arms", { ...state, visitor });
      if (cookieDomain) setCookie("banditd_login", JSON.stringify({ user, anonymous, visitor }), 400 * DAY);
    },
    logout() {
      for (const name of ["banditd_id", "banditd_session", "banditd_login"]) setCookie(name, "", 0);
      storage.delete("banditd_arms");
    },
  };
}

function server(settings) {
  const people = new Map();
  const person = (ids) => ids.user_id ?? ids.session_id ?? ids.cluster_id;
  return {
    outbox: new Map(),
    person,
    known: (ids) => stateOf(people.get(person(ids)) ?? people.get(ids.previous_id)),
    ids: ({ userId = settings.userId, previousId, sessionId, clusterId }) => ({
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
    logout() {},
  };
}

export function createClient(settings = {}) {
  const { url = import.meta.url.replace(/[^/]*$/, ""), token, timeout = 600 } = settings;
  const place = globalThis.document ? browser(settings) : server(settings);
  const { outbox, person, known, save, logout, forced, onScreen } = place;
  const batches = {};
  const pending = {};
  let retry;
  let failures = 0;
  let timeouts = 0;

  function remember(ids, change) {
    const state = known(ids);
    change(state);
    save(ids, state);
  }

  // In ticks, so the page's own script is not counted. A frozen service gets one.
  async function inTime(promise) {
    await null;
    let timer;
    let ticks = 0;
    const late = new Promise((resolve) => {
      timer = setInterval(() => (++ticks > 5 || timeouts > 5) && resolve(void timeouts++), timeout / 6);
    });
    return Promise.race([promise, late]).finally(() => clearInterval(timer));
  }

  async function post(kind, items) {
    try {
      const response = await fetch(`${text(url).replace(/\/$/, "")}/${routes[kind] ?? kind}/batch`, {
        method: "POST",
        body: attempt(() => JSON.stringify({ items })),
        headers: token ? { authorization: `Bearer ${token}` } : {},
        keepalive: kind != "assign",
        signal: AbortSignal.timeout?.(10_000),
      });
      timeouts = 0;
      const answer = await response.json();
      for (const { detail } of answer.items ?? [answer]) if (detail) warn(detail);
      if (!/413|422/.test(response.status)) return answer.items;
      // A bad item fails alone.
      return items[1] ? Promise.all(items.map(async (item) => (await post(kind, [item]))?.[0])) : [answer];
    } catch (error) {
      if (!failures) warn(error);
    }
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
    const index = items.push(item) - 1;
    const answer = (await answers)?.[index];
    // A newer worker may know the field.
    if (answer?.status || (answer?.detail && !/unknown field/.test(answer.detail))) return answer;
  }

  function keep(kind, item, fields) {
    const key = `banditd_${kind}:${randomId()}`;
    outbox.set(key, { item, at: Date.now(), ...fields });
    if (outbox.size > 100_000) {
      outbox.delete(outbox.keys().next().value);
      warn("a kept call is lost");
    }
    return key;
  }

  function retryLater() {
    retry ??= setTimeout(() => {
      retry = null;
      flush();
    }, Math.min(++failures, 8) * 500 * (1 + Math.random()));
    retry.unref?.();
  }

  // `owes` is the call that tells the service what was shown.
  const unconfirmed = (last) => last?.owes && outbox.get(last.owes);
  const unsettled = (ids, experiments) =>
    experiments.filter((experiment) => pending[[person(ids), experiment]] || unconfirmed(known(ids).arms[experiment]));

  async function deliver(key) {
    const { item, at, arm, after = [] } = outbox.get(key) ?? {};
    const ago = Math.max(0, Date.now() - at) / 1000;
    if (!(ago < 7 * DAY)) return outbox.delete(key), {};
    const kind = key.split(/[_:]/)[1];
    const early = unsettled(item, after).length;
    const time = kind == "withdraw" ? { asked_ago: ago } : kind == "reward" && !item.at && ago > 1 && { ago };
    const answer = (onScreen || !early) && (await send(kind, { ...item, ...time }));
    if (!answer || answer.status == "degraded" || early) return retryLater();
    outbox.delete(key);
    failures = 0;
    if (kind == "replay") {
      const owes = !(answer.assignment_id && answer.arm == arm) && withdraw(item, at);
      remember(item, ({ arms }) => {
        if (arms[item.experiment]?.owes == key) Object.assign(arms[item.experiment], !owes && answer, { owes });
      });
    }
    // A replay enrols after the reward, so there it counts from now.
    for (const experiment of after) {
      if (ago > 30 && answer.arms?.[experiment]) await deliver(keep(kind, { ...item, experiment }));
    }
    return answer;
  }

  // At once, as the page may be left, and again after their assigns.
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
    let confirmed = true;
    for (const kind in routes) {
      const keys = [...outbox.keys()].filter((key) => key.startsWith(`banditd_${kind}:`));
      while (keys.length) {
        const answers = await Promise.all(keys.splice(0, 50).map(deliver));
        confirmed &&= answers.every(Boolean);
        if (!answers.some(Boolean)) break;
      }
      if (kind == "replay" && !confirmed) break;
    }
    return confirmed;
  }

  function withdraw({ experiment, user_id, previous_id, session_id, cluster_id, assignment_id }, at) {
    const key = keep("withdraw", { experiment, user_id, previous_id, session_id, cluster_id, assignment_id }, { at });
    deliver(key);
    return key;
  }

  const unitId = ({ unit }, ids) => unit && (ids[`${unit}_id`] ?? randomId());
  function recall(item) {
    const last = known(item).arms[item.experiment];
    if (last && last.id == unitId(last, item)) return last;
  }

  // What is shown, and what the service is owed.
  function settle(item, byDefault, answer, before, held) {
    const { experiment } = item;
    const last = recall(item);
    const { id, owes, ...seen } = last ?? byDefault;
    const again = seen.status == "default" ? byDefault : { experiment, ...seen, status: "remembered" };
    const state = known(item);
    const at = state.asked[experiment] ?? Date.now();
    const note = (shown, owes) => (state.arms[experiment] = { ...shown, id: unitId(shown, item), owes });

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
    if (item.enroll) save(item, state);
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
    const held = unconfirmed(before); // so we only look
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
    answered.then((answer) => {
      if (!answer || answer == shown) return;
      // A request has no id but the one in its answer.
      if (answer.status == "new" && answer.unit == "request") withdraw(answer, at);
      // A late answer is shown next time.
      if (/paused|winner|retired/.test(answer.status) || (answer.status == "returning" && before && !held)) {
        const own = { id: unitId(answer, item), assignment_id: before?.assignment_id ?? answer.assignment_id };
        remember(item, ({ arms }) => Object.assign(arms[experiment] ?? {}, answer, own));
      }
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
    if (!onScreen || /^(null|undefined|none|nan|false|\[object.*|[ 0-]*)$/i.test(id)) return;
    if ((known(place.ids()).user ?? id) != text(id)) logout(); // someone else
    const experiments = Object.keys(known(place.ids()).anonymous);
    remember(place.ids(), (state) => Object.assign(state, { user: text(id), anonymous: {} }));
    const link = (experiment) => deliverInTurn("link", { experiment, enroll: false, ...place.ids() }, [experiment]);
    await inTime(Promise.all(experiments.map(link)));
  }

  login(settings.userId);
  flush();
  return { assign, reward, login, logout, flush };
}
