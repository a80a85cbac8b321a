export type Id = string | number | bigint;

export interface Options {
  /** The service's address. By default, where this module came from. */
  url?: string | URL;
  /** In a browser, BANDITD_CLIENT_TOKEN if it is set, at the cost of a preflight. In Node, the server token. */
  token?: string;
  /** The most milliseconds that `assign`, `reward` and `login` wait. By default 600. */
  timeout?: number;
  /** In a browser, the same as calling `login`. In Node, the user of calls that name none. */
  userId?: Id | null;
  /** In a browser, for experiments with `unit: cluster`. */
  clusterId?: Id | null;
  /** Shares the visitor and their login between subdomains: `example.com` for `www.` and `checkout.`. */
  cookieDomain?: string;
  /** Your server renews the cookie `banditd_id`, so the client writes it only when there is none. */
  serverSetsCookie?: boolean;
}

/** In Node, each call names its person. A browser knows its own, and ignores these. */
export interface Ids {
  userId?: Id | null;
  sessionId?: Id | null;
  clusterId?: Id | null;
  /** The anonymous id that the user had before they logged in. */
  previousId?: Id | null;
}

export interface AssignOptions extends Ids {
  segments?: string[];
  /** The attributes that the experiment learns by, such as `{ device: "mobile" }`. */
  context?: Record<string, string>;
  /** False only looks: nobody is enrolled, and the assignment on screen stays the one to reward. */
  enroll?: boolean;
  /** An arm to show, without counting. */
  force?: string;
  /** In Node, the visitor's, so that crawlers are not counted. */
  userAgent?: string;
}

export interface Assignment<Payload = unknown> {
  experiment: string;
  arm: string;
  payload: Payload | null;
  /** As from /assign; or `remembered` (the last arm shown) or `default` (your fallback). */
  status:
    | "new" | "returning" | "forced" | "paused" | "winner" | "retired" | "excluded"
    | "degraded" | "preview" | "remembered" | "default";
  /** With factors, the level of each. */
  levels?: Record<string, string>;
  probability?: number | null;
  assignment_id?: string | null;
  /** Left out for `user`. */
  unit?: "session" | "request" | "cluster";
}

export interface RewardOptions extends Ids {
  experiment?: string;
  value?: number;
  /** Such as an order's id, so that it counts once even if you send it again. */
  eventId?: Id;
  assignmentId?: string | null;
  /** When it happened, if not now: a date, ISO 8601 with a zone, or Unix seconds. */
  at?: Date | string | number;
}

export interface Receipt {
  /** As from /reward; or `queued` (not confirmed yet, and being retried) or `refused` (see `detail`). */
  status: "recorded" | "duplicate" | "late" | "early" | "unassigned" | "queued" | "refused";
  arms?: Record<string, string>;
  detail?: string;
}

export interface Client {
  /**
   * Call this when the user is about to see the experiment, and show what it gives. It never rejects.
   * Calls made together share one request. `?banditd.EXPERIMENT=ARM` in the page's address forces an arm.
   */
  assign<Payload = unknown>(experiment: string, fallback: string, options?: AssignOptions): Promise<Assignment<Payload>>;

  /**
   * Credits all of the user's experiments that have this metric, or only `experiment`. It survives
   * leaving the page, is retried for a week, and never rejects.
   */
  reward(metric: string, options?: RewardOptions): Promise<Receipt>;

  /** In a browser: the visitor is this account until `logout`, keeps their arms, and counts once. */
  login(userId: Id): Promise<void>;

  /** Whoever uses this browser next, in any tab, is a new visitor. */
  logout(): void;

  /** Sends what is kept now, as before Node exits. True if the service confirmed all of it. */
  flush(): Promise<boolean>;
}

export function createClient(options?: Options): Client;
