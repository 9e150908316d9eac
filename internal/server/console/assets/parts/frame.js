// What surrounds every page.

import { h } from "../core/dom.js";
import { capital, count } from "../core/format.js";
import { shortcuts, showHelp } from "../core/keys.js";
import { address } from "../core/router.js";
import { switchTheme } from "../core/theme.js";
import { commitLink, digest, mark, time } from "./widgets.js";

export function header({ status, lost }, { segments }) {
  const section = segments[0] ?? "services";
  const tab = (name, path = [name]) => h("a", { href: address(path), "aria-current": name === section && "page" }, capital(name));
  const tabs = [tab("services", []), (status?.peers > 0 || section === "environments") && tab("environments"), tab("commits")];
  return h(
    "header.top",
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, "Skip to the page"),
    h("a.brand", { href: address([]) }, h("img", { src: address(["assets", "icon.svg"]), alt: "", width: 22, height: 22 }), "sorsa"),
    status?.source.environment && h("span.environment", { title: "Environment" }, status.source.environment),
    h("nav.tabs", { "aria-label": "Sections" }, tabs),
    status?.head && h("span.head", h("span", status.source.branch), commitLink(status.head), status.backlog > 0 && `${count(status.backlog, "commit")} to record`),
    h("span.connection", lost ? mark("failing", "offline") : status && mark("live", "live")),
  );
}

export function footer({ status, session }, signOut) {
  const source = status?.source;
  return h(
    "footer.bottom",
    source?.repository && h("span", source.repository, source.path && source.path !== "." && ` in ${source.path}`),
    status?.git.fetchedAt && h("span", "fetched ", time(status.git.fetchedAt)),
    status?.rootDigest && h("span", "root ", digest(status.rootDigest)),
    status && h("span", `sorsa ${status.version}`),
    h(
      "span.actions",
      status && session.via === "token" && h("button", { id: "forget", onclick: signOut }, "Forget token"),
      status && session.via === "sign-in" && [h("span.reader", session.name), h("button", { id: "sign-out", onclick: signOut }, "Sign out")],
      h("button", { onclick: switchTheme }, "Light or dark"),
      h("button", { onclick: showHelp }, "Shortcuts"),
    ),
  );
}

export const help = () =>
  h(
    "dialog",
    { id: "help", "aria-label": "Keyboard shortcuts" },
    h("h2", "Keyboard shortcuts"),
    h("dl", shortcuts.map(({ key, does }) => h("div", h("dt", h("kbd", key)), h("dd", does)))),
    h("button.button", { onclick: (event) => event.target.closest("dialog").close() }, "Close"),
  );
