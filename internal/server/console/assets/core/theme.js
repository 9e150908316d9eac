// Light or dark: as the system says, unless the reader chooses.

import { recall, remember } from "./storage.js";

const html = document.documentElement;

html.dataset.theme = recall("theme");

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (html.dataset.theme || system) === "dark" ? "light" : "dark";
  html.dataset.theme = next === system ? "" : next;
  remember("theme", html.dataset.theme, { lasting: true });
}
