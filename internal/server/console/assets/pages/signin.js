// The ways in, in place of any page that the server refuses.

import { setToken } from "../core/api.js";
import { h } from "../core/dom.js";
import { capital } from "../core/format.js";
import { address, amended, root } from "../core/router.js";

/** Why a sign-in came to nothing, by the code with which the server sent the browser back. */
const failures = new Map([
  ["refused", "Your account is in no group that may use this console. Ask whoever runs sorsa to allow one of your groups."],
  ["expired", "Signing in took too long, or began at another address. Try again."],
  ["unavailable", "The identity provider does not answer. Try again in a moment."],
  ["failed", "Signing in failed. sorsa's log says why."],
]);

export function signIn({ session, refusal }, { query }, submit) {
  const { signIn: provider = false, tokens = true } = session ?? {};
  return h(
    "div.entry.panel",
    h("h1", provider ? "Sign in to sorsa" : "This console needs a token"),
    provider && providerLink(query),
    provider && tokens && h("p.or", "or use a token"),
    tokens && tokenForm(refusal, submit),
  );
}

// A token that was refused must go, or the server would judge by it and not by the new session.
function providerLink(query) {
  const back = amended({ signin: "", page: query.page }).slice(root.pathname.length - 1);
  return [
    h("p.failure", { role: "alert" }, failures.get(query.signin)),
    h("a.button.strong", { id: "sign-in", rel: "external", href: address(["auth", "sign-in"], { return: back }), onclick: () => setToken("") }, "Sign in"),
  ];
}

function tokenForm(refusal, submit) {
  const onsubmit = (event) => {
    event.preventDefault();
    const { token, lasting } = event.target.elements;
    submit(token.value.trim(), { lasting: lasting.checked });
    token.select();
  };
  // A header can carry only these characters. The field has no name, so no submission could hold it.
  const field = { id: "token", type: "password", required: true, pattern: "[ -~]+", title: "Printable ASCII", autocomplete: "current-password" };
  return h(
    "form",
    { onsubmit },
    h("label", { for: "token" }, "Token"),
    h("input", field),
    h("p.refused", { role: "alert" }, refusal && (refusal.status === 401 ? "The server refused that token." : `${capital(refusal.message)}.`)),
    h("label.check", h("input", { id: "lasting", type: "checkbox" }), "Remember it in this browser, not only in this tab"),
    h("button.button.strong", "Continue"),
  );
}
