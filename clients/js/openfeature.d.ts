import type { Provider } from "@openfeature/server-sdk";
import type { Client } from "./client.js";

/** A flag is an experiment, and `track(metric)` sends a reward. */
export function createProvider(client: Client): Provider;
