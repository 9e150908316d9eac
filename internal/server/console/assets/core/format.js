// Numbers, times and names as people read them.

export const number = (n) => n.toLocaleString("en");

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const shortSHA = (sha) => sha.slice(0, 7);

export const shortDigest = (digest) => digest.replace(/^sha256:/, "").slice(0, 12);

/** Drops the address from "Name <address>". */
export const person = (actor) => actor.replace(/\s*<[^<>]*>$/, "") || actor;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(ms) {
  const seconds = Math.max(0, Math.round(ms / 1000));
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)}h ago`;
  return `${Math.floor(minutes / (24 * 60))}d ago`;
}

/** Writes a time as logs do, so that the two can be compared. */
export const exact = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;
