// Pages describe what they want with h(), and render() changes only what differs.
// So an update keeps focus, scroll, selection and typed text; and a string can
// only ever become a text node or an attribute's value, never markup.

/** Describes an element. `selector` is a tag with optional classes: "td.number". */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const props = isProps(children[0]) ? { ...children.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag, props, children);
}

/** Makes an element's children match their descriptions. */
export function render(parent, ...children) {
  const focused = document.activeElement;
  patchChildren(parent, flatten(children));
  // A row that moved was taken out of the document for a moment.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

class Description {
  constructor(tag, { key, ...props }, children) {
    Object.assign(this, { tag, key, props, children: flatten(children) });
  }
}

const isProps = (value) => value?.constructor === Object;

// An absent child keeps its place as empty text, so that its siblings keep their elements.
const flatten = (children) => children.flat(Infinity).map((child) => (child instanceof Description ? child : text(child)));

// Direction overrides could make one name read as another, so they are shown and not obeyed.
const text = (value) => (value == null || value === false ? "" : String(value).replace(/[\u202a-\u202e\u2066-\u2069]/g, "\ufffd"));

const described = new WeakMap();

function identities(descriptions) {
  let place = 0;
  return descriptions.map((d) => `${d?.tag} ${d?.key === undefined ? place++ : `=${d.key}`}`);
}

function patchChildren(parent, children) {
  const nodes = [...parent.childNodes];
  const spare = new Map(identities(nodes.map((node) => described.get(node))).map((id, i) => [id, nodes[i]]));
  const wanted = identities(children).map((id, i) => {
    const node = spare.get(id);
    spare.delete(id);
    return patch(node, children[i]);
  });
  const kept = new Set(wanted);
  for (const node of nodes) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next?.nextSibling) next = node; // one row went down: move it, and not all that it passed
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

const svg = "http://www.w3.org/2000/svg";
const drawingTags = new Set(["svg", "g", "line", "circle", "text", "title"]);

function patch(node, description) {
  if (typeof description === "string") {
    node ??= document.createTextNode("");
    if (node.data !== description) node.data = description;
    return node;
  }
  node ??= drawingTags.has(description.tag) ? document.createElementNS(svg, description.tag) : document.createElement(description.tag);
  const before = described.get(node)?.props ?? {};
  for (const name of Object.keys({ ...before, ...description.props })) {
    if (before[name] !== description.props[name]) setProp(node, name, description.props[name]);
  }
  described.set(node, description);
  patchChildren(node, description.children);
  return node;
}

function setProp(element, name, value) {
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "value") element.value === value || (element.value = value ?? "");
  else if (name === "grow") element.style.flexGrow = value; // the policy forbids a style attribute
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
