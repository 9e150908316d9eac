// Listens for changes. An event is only a prompt to ask again, so none can be missed for long.
// EventSource cannot send a header, and would need the token in its address.

import { request } from "./api.js";

const shortestWait = 500;
const longestWait = 10_000;

// Three of the server's heartbeats: a connection can die without being closed.
const longestSilence = 45_000;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Calls `prompt` at each change, and whenever the stream opens or breaks. Returns a function that stops it. */
export function listen(prompt) {
  const stop = new AbortController();
  (async () => {
    for (let wait = shortestWait; !stop.signal.aborted; wait = Math.min(2 * wait, longestWait)) {
      const heard = () => {
        wait = shortestWait;
        prompt();
      };
      // The refresh that follows a failure finds out what is wrong, and shows it.
      await read(stop.signal, heard).catch(() => {});
      if (!stop.signal.aborted) prompt();
      await sleep(wait);
    }
  })();
  return () => stop.abort();
}

async function read(stopped, heard) {
  const silent = new AbortController();
  let timer;
  const expect = () => {
    clearTimeout(timer);
    timer = setTimeout(() => silent.abort(), longestSilence);
  };
  expect();
  const reader = (await request(["events"], {}, { signal: AbortSignal.any([stopped, silent.signal]) })).body.getReader();
  while (!(await reader.read()).done) {
    expect();
    heard();
  }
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
