// Requests to the API. The token travels in a header, and nowhere else.

import { address } from "./router.js";
import { recall, remember } from "./storage.js";

const timeout = 20_000;

let token = recall("token");

export const hasToken = () => token !== "";

export function setToken(value, options) {
  token = value;
  remember("token", value, options);
}

/** The server's own refusal, as opposed to a failure to reach it. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function send(url, options) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(url, { headers, cache: "no-store", signal: AbortSignal.timeout(timeout), ...options });
  if (response.ok) return response;
  const message = (await response.json().catch(() => null))?.error;
  // Without our error in it, a gateway's answer says only that sorsa is out of reach.
  if (!message && response.status >= 502) throw new Error(`a proxy answered ${response.status}`);
  throw new Refusal(response.status, message ?? `the server answered ${response.status}`);
}

export const request = (segments, parameters, options) => send(address(["api", "v1", ...segments], parameters), options);

export const get = async (segments, parameters) => (await request(segments, parameters)).json();
