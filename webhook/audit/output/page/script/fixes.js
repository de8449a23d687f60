// The view that groups findings by their fix, with the fix that clears the most denied workloads first.

const blocks = ({ verdict }) => verdict === "denied" || verdict === "undecided";

// The fix after which a workload would be admitted, if one is enough. Findings that the filters hide count too.
function onlyFixNeeded(workload) {
  const needed = new Set(workload.records.filter(({ finding }) => blocks(finding)).map(({ finding }) => finding.fix));
  return needed.size === 1 ? [...needed][0] : "";
}

function selectFixes(state, selected) {
  const groups = new Map();
  for (const { workload, records } of selected) {
    const counted = new Set();
    for (const { finding } of records) {
      const { fix } = finding;
      if (!fix) continue;
      if (!groups.has(fix)) groups.set(fix, { fix, policies: new Set(), clears: 0, denied: 0, workloads: 0, findings: 0 });
      const group = groups.get(fix);
      group.policies.add(finding.policy);
      group.findings += 1;
      if (counted.has(fix)) continue; // The worst record is the first.
      counted.add(fix);
      group.workloads += 1;
      if (finding.verdict !== "denied") continue;
      group.denied += 1;
      if ((workload.onlyFix ??= onlyFixNeeded(workload)) === fix) group.clears += 1;
    }
  }
  return [...groups.values()].sort((a, b) => b.clears - a.clears || b.denied - a.denied || b.workloads - a.workloads);
}

function fixCells({ fix, policies, clears, denied, workloads, findings }) {
  return [
    button("link", () => go({ fix, view: "workloads" }), fix),
    element("b", clears ? "clears" : "muted", plural(clears, "workload")),
    `${plural(workloads, "workload")}, ${number(denied)} denied`,
    number(findings),
    policyNames([...policies]),
  ];
}

const fixesView = {
  noun: "fix",
  pageSize: 100,
  select: selectFixes,
  summary: (fixes) => plural(fixes.length, "fix", "fixes"),
  draw: (fixes) => [
    element("p", "muted", "A fix clears a denied workload if nothing else would deny it. Choose a fix to list its workloads."),
    table(["Fix", "Clears", "Needed in", "Findings", "Policies"], fixes.map(fixCells)),
  ],
};
