// The address is the console's only navigation state, so every view can be linked to.

/** Where the console is mounted, which a proxy may have put under a prefix. */
export const root = new URL("../../", import.meta.url);

/** Returns the address of a path under the root. Empty parameters are left out. */
export function address(segments, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
  return root.pathname + segments.map(encodeURIComponent).join("/") + (query && `?${query}`);
}

export const serviceAddress = (project, name) => address(["services", project, name]);
export const commitAddress = (sha) => address(["commits", sha]);

/** Returns the current place: its path under the root, and its query. */
export function here() {
  return {
    segments: location.pathname.slice(root.pathname.length).split("/").filter(Boolean).map(decode),
    query: Object.fromEntries(new URLSearchParams(location.search)),
  };
}

function decode(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

/** Returns the current address with some parameters changed, and from the first page unless they say otherwise. */
export function amended(parameters) {
  const { segments, query } = here();
  return address(segments, { ...query, page: "", ...parameters });
}

let moved = () => {};

/** Goes to an address. With `replace`, Back skips the place that was left. */
export function go(to, { replace = false } = {}) {
  if (replace) {
    history.replaceState(history.state, "", to);
  } else {
    history.replaceState({ scroll: scrollY }, "");
    history.pushState({ scroll: 0 }, "", to);
  }
  moved(replace ? undefined : 0);
}

/** Follows links, but for external ones, without loading a page. `listener` is given the position to scroll to, if any. */
export function route(listener) {
  moved = listener;
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => moved(history.state?.scroll ?? 0));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href]");
    if (!link || link.rel === "external" || event.button || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link.href, { replace: link.href === location.href });
  });
}
