// The view with a card for each workload.

function drawRecord({ finding, seen }) {
  const body = element(
    "div",
    "",
    element("p", "message", ["error", "unknown"].includes(finding.result) && `${finding.result}: `, finding.message),
    finding.field && element("code", "where", finding.field, " ", finding.found && element("b", "", finding.found)),
    seen && element("p", "seen", element("b", "", "Seen on "), seen),
    finding.advice && finding.result !== "skip" && element("p", "fix", element("b", "", "Fix "), finding.advice),
  );
  const rule = element("p", "muted", `${finding.rule} · `, element("span", finding.severity, finding.severity));
  const source = element("div", "source", element("p", "", policyName(finding.policy)), rule);
  source.title = finding.about;
  return element("div", "finding", badge(finding.verdict), body, source);
}

function drawCard({ workload, records }) {
  const { name, kind, namespace, images } = workload;
  const title = element("h3", "", element("span", "", name), element("span", "muted", `${kind} in ${namespace}`));
  const head = element("header", "", title, images.length && element("code", "images muted", images.join(", ")));
  const hidden = workload.records.length - records.length;
  const note = hidden ? [element("p", "hidden-findings muted", `The filters hide ${plural(hidden, "more finding")}.`)] : [];
  return fill(element("article"), [head, ...records.map(drawRecord), ...note]);
}

const workloadsView = {
  noun: "workload",
  pageSize: 50,
  select: (state, selected) => selected,
  summary(selected) {
    const total = selected.reduce((sum, each) => sum + each.records.length, 0);
    return `${plural(total, "finding")} in ${plural(selected.length, "workload")}`;
  },
  draw: (selected) => selected.map(drawCard),
};
