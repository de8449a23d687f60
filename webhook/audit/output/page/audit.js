"use strict";
// Every finding is filtered on each change, but only one page of them is ever in the document.
(() => {
  const PAGE = 100;
  const BARS = 7;
  const FACETS = ["namespace", "policy", "severity", "standing"];
  const FACT = ["policy", "rule", "severity", "standing", "result", "action", "message", "field", "found", "fix", "about"];
  const byId = (id) => document.getElementById(id);
  if (!byId("findings")) return;

  const data = JSON.parse(byId("data").textContent);
  const text = (position) => data.strings[position];
  const number = (value) => value.toLocaleString("en");
  const plural = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

  const facts = data.facts.map((row) => {
    const fact = Object.fromEntries(FACT.map((key, at) => [key, text(row[at])]));
    fact.rank = data.standings.indexOf(fact.standing);
    fact.weight = fact.rank * 10 + data.severities.indexOf(fact.severity);
    fact.words = [fact.policy, fact.rule, fact.message, fact.field, fact.found].join("\n").toLowerCase();
    return fact;
  });
  const workloads = data.workloads.map(([namespace, kind, name, own, sighted]) => {
    const workload = { namespace: text(namespace) || "(cluster)", kind: text(kind), name: text(name) };
    workload.words = `${workload.kind} ${workload.namespace}/${workload.name}`.toLowerCase();
    workload.findings = own
      .map((position, at) => {
        const fact = facts[position];
        const seen = text(sighted[at - own.length + sighted.length]) ?? "";
        const { policy, severity, standing } = fact;
        return { workload, fact, seen, namespace: workload.namespace, policy, severity, standing };
      })
      .sort((a, b) => a.fact.weight - b.fact.weight);
    return workload;
  });
  const findings = workloads
    .sort((a, b) => a.findings[0].fact.weight - b.findings[0].fact.weight)
    .flatMap((workload) => workload.findings);

  let shown = findings;
  let page = 0;

  // Strings among the children become text nodes.
  function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children.filter(Boolean));
    return node;
  }

  function fillSelect(facet) {
    const values = new Set(findings.map((finding) => finding[facet]));
    const order = { severity: data.severities, standing: data.standings }[facet] ?? [...values].sort();
    for (const value of order) if (values.has(value)) byId(facet).append(new Option(value, value));
  }

  // A chart ignores its own filter, so that it still offers the other choices.
  function update() {
    const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = FACETS.map((facet) => [facet, byId(facet).value]).filter(([, value]) => value);
    const charts = { policy: new Map(), namespace: new Map(), severity: new Map() };
    const charted = Object.entries(charts);
    let last = null;
    let distinct = 0;
    shown = [];
    for (const finding of findings) {
      const { workload, fact, seen } = finding;
      const has = (term) => workload.words.includes(term) || fact.words.includes(term) || seen.toLowerCase().includes(term);
      if (!terms.every(has)) continue;
      const missed = chosen.filter(([facet, value]) => finding[facet] !== value);
      for (const [facet, counts] of charted) {
        if (missed.length > 1 || (missed.length && missed[0][0] !== facet)) continue;
        if (!counts.has(finding[facet])) counts.set(finding[facet], data.standings.map(() => 0));
        counts.get(finding[facet])[fact.rank] += 1;
      }
      if (missed.length) continue;
      shown.push(finding);
      if (workload !== last) distinct += 1;
      last = workload;
    }
    for (const [facet, counts] of charted) drawChart(facet, counts);
    byId("count").textContent = `${plural(shown.length, "finding")} in ${plural(distinct, "workload")}`;
    byId("clear").disabled = !terms.length && !chosen.length;
    turnTo(0);
  }

  function drawChart(facet, counts) {
    const rows = [...counts].map(([name, parts]) => ({ name, parts, total: parts.reduce((a, b) => a + b) }));
    const place = (row) => (facet === "severity" ? data.severities.indexOf(row.name) : -row.total);
    rows.sort((a, b) => place(a) - place(b));
    const longest = rows.reduce((most, row) => Math.max(most, row.total), 1);
    const select = byId(facet);
    const bars = rows.filter((row, at) => at < BARS || row.name === select.value).map(({ name, parts, total }) => {
      const track = element("span", "track");
      const said = [];
      parts.forEach((part, rank) => {
        if (!part) return;
        track.appendChild(element("i", data.standings[rank])).style.width = `${(100 * part) / longest}%`;
        said.push(`${number(part)} ${data.standings[rank]}`);
      });
      const bar = element("button", "bar", element("span", "label", name), track, element("span", "total", number(total)));
      bar.title = `${name}: ${said.join(", ")}`;
      bar.setAttribute("aria-pressed", select.value === name);
      bar.onclick = () => {
        select.value = select.value === name ? "" : name;
        changed();
        byId(`chart-${facet}`).querySelector('[aria-pressed="true"]')?.focus();
      };
      return bar;
    });
    if (rows.length > bars.length) bars.push(element("p", "rest muted", `and ${number(rows.length - bars.length)} more`));
    byId(`chart-${facet}`).replaceChildren(...bars);
  }

  function drawFinding({ fact, seen }) {
    const found = fact.found && element("b", "", fact.found);
    const body = element(
      "div",
      "",
      element("p", "message", ["error", "unknown"].includes(fact.result) && `${fact.result}: `, fact.message),
      fact.field && element("code", "where", fact.field, " ", found),
      seen && element("p", "seen", element("b", "", "Seen on "), seen),
      fact.fix && fact.result !== "skip" && element("p", "fix", element("b", "", "Fix "), fact.fix),
    );
    const severity = element("span", fact.severity, fact.severity);
    const source = element("div", "source", element("p", "", fact.policy), element("p", "muted", `${fact.rule} · `, severity));
    source.title = fact.about;
    return element("div", "finding", element("span", `badge ${fact.standing}`, fact.standing), body, source);
  }

  function turnTo(wanted) {
    page = wanted;
    const cards = [];
    let last = null;
    for (const finding of shown.slice(page * PAGE, (page + 1) * PAGE)) {
      if (finding.workload !== last) {
        last = finding.workload;
        const title = element("h3", "", element("span", "", last.name), element("span", "muted", `${last.kind} in ${last.namespace}`));
        cards.push(element("article", "", title));
      }
      cards.at(-1).append(drawFinding(finding));
    }
    byId("findings").replaceChildren(...(cards.length ? cards : [element("p", "panel muted", "No finding matches.")]));
    const pages = Math.max(1, Math.ceil(shown.length / PAGE));
    byId("page").textContent = `Page ${number(page + 1)} of ${number(pages)}`;
    byId("previous").disabled = page === 0;
    byId("next").disabled = byId("more").hidden = page + 1 >= pages;
  }

  // The filters live in the address, so that a link can show one team its own findings.
  function changed() {
    const given = ["search", ...FACETS].map((id) => [id, byId(id).value]).filter(([, value]) => value);
    update();
    try {
      history.replaceState(null, "", `#${new URLSearchParams(given)}`);
    } catch {
      // Previews of attachments have no address to keep.
    }
  }

  function followAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const id of ["search", ...FACETS]) {
      const control = byId(id);
      const value = given.get(id) ?? "";
      control.value = value;
      // A namespace with no findings must show none, and not everyone else's.
      if (control.value !== value && id !== "search") control.append(new Option(value, value, false, true));
    }
    update();
  }

  FACETS.forEach(fillSelect);
  for (const option of [...byId("standing").options].slice(1)) {
    byId("legend").append(element("span", "", element("i", option.value), option.value));
  }
  byId("search").oninput = changed;
  for (const facet of FACETS) byId(facet).onchange = changed;
  byId("clear").onclick = () => {
    for (const id of ["search", ...FACETS]) byId(id).value = "";
    changed();
  };
  byId("previous").onclick = () => turnTo(page - 1);
  byId("next").onclick = () => turnTo(page + 1);
  byId("more").onclick = () => {
    turnTo(page + 1);
    byId("count").parentElement.scrollIntoView();
  };
  window.onhashchange = followAddress;
  followAddress();
})();
