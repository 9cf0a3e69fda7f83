// Views describe elements with `h`, and `patch` makes the page match. Strings only ever become text nodes and
// attribute values. What has not changed is not touched, so that focus and selection survive a refresh.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

/** `key` tells siblings apart, `style` is an object, and `on…` are handlers. Other properties are attributes. */
export function h(tag, properties, ...children) {
  return { tag, properties: properties ?? {}, children };
}

/** Children may be descriptions, strings, numbers and arrays of them. false and null hold a place. */
export function patch(parent, ...children) {
  const wanted = keyed(children, "");
  const present = new Map();
  for (const node of [...parent.childNodes]) {
    const { key } = described.get(node);
    if (wanted.has(key)) present.set(key, node);
    else remove(node);
  }
  let cursor = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = present.get(key) ?? create(parent, child, key);
    // Moving a node takes its focus and selection away, so its neighbours move instead.
    if (node !== cursor && isInUse(node)) {
      while (cursor !== node) {
        cursor = cursor.nextSibling;
        cursor.previousSibling.remove();
      }
    }
    if (node === cursor) cursor = cursor.nextSibling;
    else parent.insertBefore(node, cursor);
    update(node, child);
  }
}

function keyed(children, prefix, found = new Map()) {
  children.forEach((child, position) => {
    if (Array.isArray(child)) keyed(child, `${prefix}${position}.`, found);
    else if (child !== false && child != null && child !== "") {
      found.set(`${prefix}${child.properties?.key ?? position} ${child.tag}`, child);
    }
  });
  return found;
}

function create(parent, child, key) {
  let node;
  if (!child.tag) node = document.createTextNode(child);
  else if (child.tag === "svg" || parent.namespaceURI === SVG) node = document.createElementNS(SVG, child.tag);
  else node = document.createElement(child.tag);
  described.set(node, { key, properties: {} });
  return node;
}

function update(node, child) {
  if (!child.tag) {
    if (node.data !== String(child) && !isSelected(node)) node.data = child;
    return;
  }
  const known = described.get(node);
  for (const name of Object.keys({ ...known.properties, ...child.properties })) {
    const value = child.properties[name];
    if (name === "key" || value === known.properties[name]) continue;
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node[name] = value;
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  known.properties = child.properties;
  patch(node, ...child.children);
}

function remove(node) {
  if (node.contains(document.activeElement)) node.parentNode.closest("[tabindex]")?.focus({ preventScroll: true });
  node.remove();
}

function isSelected(node) {
  const selection = getSelection();
  return selection.type === "Range" && selection.containsNode(node, true);
}

function isInUse(node) {
  return node.isConnected && (node.contains(document.activeElement) || isSelected(node));
}
