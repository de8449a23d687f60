// Shows one page of one view on the screen, and all of every view on paper.

// A view has a `noun` and a `pageSize`. It can `select` its items, and give the `summary` of some and `draw` them.
const VIEWS = { changes: changesView, workloads: workloadsView, fixes: fixesView, exceptions: exceptionsView };
const viewNames = Object.keys(VIEWS).filter(byId);

const describeFilters = (state) => filtersOn(state).map((key) => `${key} “${state[key].trim()}”`).join(", ");
const selectItems = (state, selected) => Object.fromEntries(viewNames.map((name) => [name, VIEWS[name].select(state, selected)]));
const pageCount = (state, items) => Math.max(1, Math.ceil(items[state.view].length / VIEWS[state.view].pageSize));

function drawEmpty(name, state) {
  const filters = describeFilters(state);
  return element(
    "div",
    "panel empty",
    element("p", "", filters ? `No ${VIEWS[name].noun} matches ${filters}.` : `There is no ${VIEWS[name].noun} to show.`),
    name === "workloads" && element("p", "muted", "Only workloads that have findings are in this report."),
    filters && button("", () => go(NO_FILTERS), "Clear the filters"),
  );
}

function drawView(name, state, items) {
  fill(byId(name), items.length ? VIEWS[name].draw(items) : [drawEmpty(name, state)]);
}

function drawResults(state, items) {
  const { view, page } = state;
  for (const name of viewNames) {
    byId(name).replaceChildren();
    byId(name).hidden = name !== view;
    byId(`show-${name}`).ariaPressed = name === view;
    byId(`show-${name}`).querySelector(".muted").textContent = number(items[name].length);
  }
  const { pageSize, summary } = VIEWS[view];
  drawView(view, state, items[view].slice((page - 1) * pageSize, page * pageSize));
  byId("count").textContent = summary(items[view]);
  const pages = pageCount(state, items);
  byId("page").textContent = `Page ${number(page)} of ${number(pages)}`;
  byId("page").parentElement.hidden = pages === 1;
  // A button that is `disabled` would drop the focus.
  byId("previous").ariaDisabled = page === 1;
  byId("next").ariaDisabled = byId("more").hidden = page === pages;
}

function drawForPrint(state, items) {
  const filters = describeFilters(state);
  byId("printed-filters").textContent = filters && `Only what matches ${filters}.`;
  for (const name of viewNames) {
    drawView(name, state, items[name]);
    byId(name).prepend(element("h2", "", `${byId(name).ariaLabel}: ${VIEWS[name].summary(items[name])}`));
    byId(name).hidden = false;
  }
}
