export interface Options {
  /** The service's address. By default, where this module came from. */
  url?: string | URL;
  /** Your own id for the user. Without it, an anonymous one is kept in a first-party cookie. */
  userId?: string | number;
  /** For experiments with `unit: cluster`. */
  clusterId?: string | number;
  /** BANDITD_CLIENT_TOKEN, if it is set. It costs a preflight request. */
  token?: string;
  /** Milliseconds until `assign` falls back. By default 600. */
  timeout?: number;
}

export interface Assignment<Payload = unknown> {
  experiment: string;
  arm: string;
  payload: Payload | null;
  /** As from /assign; or `remembered` (the last known arm) or `default` (your fallback). */
  status:
    | "new" | "returning" | "forced" | "paused" | "winner" | "retired" | "excluded"
    | "degraded" | "preview" | "remembered" | "default";
  probability?: number | null;
  assignment_id?: string | null;
}

export interface Client {
  /**
   * Call this when the user is about to see the experiment. It never rejects. Calls made together
   * share one request. `?banditd.EXPERIMENT=ARM` in the page's address forces an arm.
   */
  assign<Payload = unknown>(
    experiment: string,
    fallback: string,
    options?: { segments?: string[]; enroll?: boolean },
  ): Promise<Assignment<Payload>>;

  /**
   * Credits all of the user's experiments that have this metric, or only `experiment`. It survives
   * leaving the page, is retried on later pages for a week, and never rejects.
   */
  reward(
    metric: string,
    options?: { experiment?: string; value?: number; eventId?: string | number; assignmentId?: string },
  ): Promise<void>;

  /** The visitor has logged in: they keep their arms, and count once. */
  login(userId: string | number): Promise<void>;

  /** Whoever uses this browser next is a new visitor. */
  logout(): void;
}

export function createClient(options?: Options): Client;
