// Asks for the token, in place of any page that the server refuses.

import { h } from "../core/dom.js";

export function tokenForm({ refused, submit }) {
  const onsubmit = (event) => {
    event.preventDefault();
    const { token, lasting } = event.target.elements;
    submit(token.value.trim(), { lasting: lasting.checked });
    token.select();
  };
  // A header can carry only these characters. The field has no name, so no submission could hold it.
  const field = { id: "token", type: "password", required: true, pattern: "[ -~]+", title: "Printable ASCII", autocomplete: "current-password" };
  return h(
    "form.token.panel",
    { onsubmit },
    h("h1", "This console needs a token"),
    h("p", "It is in the file that ", h("code", "sorsa run --token-file"), " names."),
    h("label", { for: "token" }, "Token"),
    h("input", field),
    h("p.refused", { role: "alert" }, refused && "The server refused that token."),
    h("label.check", h("input", { id: "lasting", type: "checkbox" }), "Remember it in this browser, not only in this tab"),
    h("button.button", "Continue"),
  );
}
