// Turns what the reader does into a new state, and keeps the focus and the scroll position sensible.

let state, items;
// The last step in the history is a search that is still being typed.
let typing = false;

function show(wanted) {
  state = wanted;
  const selected = selectWorkloads(state);
  items = selectItems(state, selected);
  state.page = Math.min(state.page, pageCount(state, items));
  const focused = document.activeElement;
  drawControls();
  if (workloads.length) for (const key of CHARTS) drawChart(key, state, selected);
  drawResults(state, items);
  const isGone = !focused.isConnected || focused.closest("[hidden]");
  if (isGone && [focused, document.body].includes(document.activeElement)) byId("count").focus({ preventScroll: true });
}

// Takes a step that Back undoes. All the keys of one search are one step.
function go(changed, isTyped = false) {
  const wanted = { ...state, page: 1, ...changed };
  // The address comes first, so that the browser keeps the scroll position of the step that is left.
  if (writeAddress(wanted, isTyped && typing)) typing = isTyped;
  show(wanted);
  // New results are read from their top.
  const covered = Math.max(0, byId("filters").getBoundingClientRect().bottom);
  if (byId("results").getBoundingClientRect().top < covered) byId("results").scrollIntoView();
}

function drawControls() {
  if (byId("search").value !== state.search) byId("search").value = state.search;
  for (const key of SELECTS) {
    const select = byId(key);
    select.value = state[key];
    // A namespace with no findings must show none, and not everyone else's.
    if (select.value !== state[key]) select.append(new Option(state[key], state[key], false, true));
  }
  byId("chosen-fix").hidden = !state.fix;
  byId("chosen-fix").querySelector("span").textContent = state.fix;
  byId("clear").ariaDisabled = !filtersOn(state).length;
}

function choicesFor(key) {
  const values = new Set(key === "namespace" ? [...workloads, ...freed].map((each) => each[key]) : findings.map((each) => each[key]));
  for (const each of exceptions) {
    const named = { namespace: each.namespaces.filter((glob) => !/[*?]/.test(glob)), policy: each.policies }[key];
    for (const value of named ?? []) values.add(value);
  }
  return ({ severity: data.severities, verdict: data.verdicts }[key] ?? [...values].sort()).filter((each) => values.has(each));
}

function turnPage(by) {
  const page = state.page + by;
  if (page >= 1 && page <= pageCount(state, items)) go({ page });
}

function goToResults(changed) {
  go(changed);
  byId("results").scrollIntoView();
  byId("count").focus({ preventScroll: true });
}

for (const key of SELECTS) {
  for (const value of choicesFor(key)) byId(key).append(new Option(value, value));
  byId(key).onchange = () => go({ [key]: byId(key).value });
}
for (const view of viewNames) byId(`show-${view}`).onclick = () => go({ view });
byId("search").oninput = () => go({ search: byId("search").value }, true);
byId("search").onchange = () => (typing = false);
byId("clear").onclick = () => filtersOn(state).length && go(NO_FILTERS);
byId("chosen-fix").onclick = () => go({ fix: "" });
byId("previous").onclick = () => turnPage(-1);
byId("next").onclick = () => turnPage(1);
byId("more").onclick = () => goToResults({ page: state.page + 1 });
byId("see-exceptions")?.addEventListener("click", () => goToResults({ view: "exceptions" }));
window.onpopstate = () => {
  typing = false;
  show(readAddress());
};
window.onbeforeprint = () => drawForPrint(state, items);
window.onafterprint = () => show(state);
if (workloads.length) setUpCharts();
show(readAddress());
