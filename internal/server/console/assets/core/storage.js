// What the browser remembers. Storage may be forbidden, and the console works without it.

import { root } from "./router.js";

// Two control planes may share a host, each under its own prefix.
const keyOf = (name) => `sorsa:${root.pathname}:${name}`;

export function recall(name) {
  try {
    return sessionStorage.getItem(keyOf(name)) ?? localStorage.getItem(keyOf(name)) ?? "";
  } catch {
    return "";
  }
}

/** Keeps a value until the tab closes or, if `lasting`, until it is replaced. An empty value forgets. */
export function remember(name, value, { lasting = false } = {}) {
  try {
    sessionStorage.removeItem(keyOf(name));
    localStorage.removeItem(keyOf(name));
    if (value) (lasting ? localStorage : sessionStorage).setItem(keyOf(name), value);
  } catch {
    // The value then lasts as long as the page.
  }
}
