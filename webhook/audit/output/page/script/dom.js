// Building elements and wording numbers. Text from the audit only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const numbers = new Intl.NumberFormat("en");
const number = (value) => numbers.format(value);
const plural = (value, noun, nouns = `${noun}s`) => `${number(value)} ${value === 1 ? noun : nouns}`;

// Children that are empty or false are left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

// Takes a list, which may be longer than a call can have arguments.
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
  return parent;
}

function button(className, onclick, ...children) {
  return Object.assign(element("button", className, ...children), { type: "button", onclick });
}

const badge = (word) => element("span", `badge ${word}`, word);

// Each row is a list of cells. A cell carries its heading, which a narrow screen shows beside it.
function table(headings, rows) {
  const head = element("tr", "", ...headings.map((heading) => element("th", "", heading)));
  const cell = (content, at) => {
    const node = element("td", "", element("div", "", ...[content].flat()));
    node.dataset.heading = headings[at];
    return node;
  };
  const body = fill(element("tbody"), rows.map((row) => element("tr", "", ...row.map(cell))));
  return element("div", "panel", element("table", "", element("thead", "", head), body));
}

// A policy's name, as a link if the policy has one.
function policyName(name) {
  const href = links.get(name);
  if (!/^https?:\/\//i.test(href)) return name;
  return Object.assign(element("a", "", name), { href, target: "_blank", rel: "noopener noreferrer" });
}

const policyNames = (names) => names.flatMap((name, at) => [at > 0 && ", ", policyName(name)]);
