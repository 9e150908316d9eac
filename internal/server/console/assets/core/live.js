// Hears of changes. An event is only a prompt to ask again, so none can be missed for long.
// EventSource cannot send a header, and would need the token in its address.

import { request } from "./api.js";

const longestWait = 10_000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Calls `prompt` at each change, and whenever the stream opens or breaks. Returns a function that stops it. */
export function listen(prompt) {
  const stop = new AbortController();
  (async () => {
    for (let wait = 500; !stop.signal.aborted; wait = Math.min(2 * wait, longestWait)) {
      try {
        const response = await request(["events"], {}, stop.signal);
        const reader = response.body.getReader();
        while (!(await reader.read()).done) {
          wait = 500;
          prompt();
        }
      } catch {
        // The refresh that follows finds out what is wrong, and shows it.
      }
      if (!stop.signal.aborted) prompt();
      await sleep(wait);
    }
  })();
  return () => stop.abort();
}

/**
 * Returns a function that asks for `work` to be run. Runs never overlap, and rest between
 * them for as long as the last took, so a busy fleet cannot make a browser swamp the server.
 */
export function paced(work, shortestRest) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        const start = performance.now();
        await work();
        await sleep(Math.min(Math.max(shortestRest, performance.now() - start), longestWait));
      }
    } finally {
      running = false;
    }
  };
}
