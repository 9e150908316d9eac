// Leaving the console. Whoever leaves one tab means to leave them all.

import { send, setToken } from "./api.js";
import { address, root } from "./router.js";

const tabs = new BroadcastChannel(`sorsa:${root.pathname}`);

/** Forgets the token or, for a reader who signed in, has the server end the session. */
export async function leave({ via }) {
  if (via === "sign-in") await send(address(["auth", "sign-out"]), { method: "POST" });
  setToken("");
  tabs.postMessage("left");
}

/** Calls `lock` when the reader leaves in another tab. */
export function onLeaving(lock) {
  tabs.onmessage = () => {
    setToken("");
    lock();
  };
}
