// The view of an impact: the workloads that the proposed policies would newly refuse, leave undecided or free.

const CHANGE_TONES = { "newly refused": "denied", "newly undecided": "undecided", freed: "clean" };

// A freed workload is filtered by the findings that deny it today, but no longer has that verdict.
function selectChanges(state, selected) {
  const wasDenied = state.verdict ? [] : selectFrom(freed, { ...state, verdict: "denied" });
  const shown = new Set([...selected, ...wasDenied].map((each) => each.workload));
  return changes.filter((each) => shown.has(each.workload));
}

const changeCells = ({ change, workload, at, policies }) => [
  [element("b", "", workload.name), " ", element("span", "muted", `${workload.kind} in ${workload.namespace}`)],
  element("span", `badge ${CHANGE_TONES[change]}`, change),
  at.join(", "),
  policyNames(policies),
];

const changesView = {
  noun: "change",
  pageSize: 100,
  select: selectChanges,
  summary(selected) {
    const counts = Object.keys(CHANGE_TONES).map((change) => [change, selected.filter((each) => each.change === change).length]);
    const parts = counts.filter(([, total]) => total).map(([change, total]) => `${plural(total, "workload")} ${change}`);
    return parts.join(", ") || "0 changes";
  },
  draw: (selected) => [table(["Workload", "Change", "At its next", "Policies"], selected.map(changeCells))],
};
