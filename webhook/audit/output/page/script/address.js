// The filters, the view and the page live in the address, so that a link shows the same and Back undoes a step.

const SELECTS = ["namespace", "policy", "severity", "verdict"];
const FILTERS = ["search", ...SELECTS, "fix"];
const NO_FILTERS = Object.fromEntries(FILTERS.map((key) => [key, ""]));

const filtersOn = (state) => FILTERS.filter((key) => state[key].trim());

// An impact opens on its changes. An address that has only filters means the workloads that they select.
const usualView = (state) => (changes.length && !filtersOn(state).length ? "changes" : "workloads");

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = Object.fromEntries(FILTERS.map((key) => [key, given.get(key) ?? ""]));
  state.verdict ||= given.get("standing") ?? ""; // Its name in addresses that people have saved.
  state.view = Object.hasOwn(VIEWS, given.get("view")) && byId(given.get("view")) ? given.get("view") : usualView(state);
  state.page = Math.max(1, Number.parseInt(given.get("page"), 10) || 1);
  return state;
}

function writeAddress(state, replace) {
  const given = new URLSearchParams(filtersOn(state).map((key) => [key, state[key]]));
  if (state.view !== usualView(state)) given.set("view", state.view);
  if (state.page > 1) given.set("page", state.page);
  if (String(given) === location.hash.slice(1)) return false;
  try {
    history[replace ? "replaceState" : "pushState"](null, "", `#${given}`);
  } catch {
    // Previews of attachments have no address to keep.
  }
  return true;
}
