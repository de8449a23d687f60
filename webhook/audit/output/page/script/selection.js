// What the filters select. Every finding is filtered on each change, but only one page is in the document.

const FINDING_FILTERS = ["policy", "severity", "verdict", "fix"];
const termsOf = (state) => state.search.toLowerCase().split(/\s+/).filter(Boolean);

// The workloads that have a record which passes the filters, each with those records.
function selectFrom(all, state) {
  const terms = termsOf(state);
  const chosen = FINDING_FILTERS.filter((key) => state[key]);
  const selected = [];
  for (const workload of all) {
    if (state.namespace && workload.namespace !== state.namespace) continue;
    const left = terms.filter((term) => !workload.words.includes(term));
    const records = workload.records.filter(
      ({ finding, seen }) =>
        chosen.every((key) => finding[key] === state[key]) &&
        left.every((term) => finding.words.includes(term) || seen.toLowerCase().includes(term)),
    );
    if (records.length) selected.push({ workload, records });
  }
  return selected;
}

// How well the search names a workload: by its name, by an image, by an image without its tag, or only in part.
function closeness({ namespace, name, images }, terms) {
  const isTerm = (each) => terms.includes(each.toLowerCase());
  if (isTerm(name) || isTerm(`${namespace}/${name}`)) return 0;
  if (images.some(isTerm)) return 1;
  const untagged = images.map((image) => image.split("@")[0].replace(/:[^/]*$/, ""));
  return untagged.some((image) => isTerm(image) || isTerm(image.split("/").at(-1))) ? 2 : 3;
}

function selectWorkloads(state) {
  const selected = selectFrom(workloads, state);
  const terms = termsOf(state);
  if (!terms.length) return selected;
  for (const each of selected) each.closeness = closeness(each.workload, terms);
  return selected.sort((a, b) => a.closeness - b.closeness);
}
