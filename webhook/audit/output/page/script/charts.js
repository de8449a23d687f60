// The bar charts. Like the terminal's tables, they count each workload once in a row, by its worst verdict there.

const CHARTS = ["policy", "namespace", "severity"];
const BARS = 7;

function chartRows(key, selected) {
  const counts = new Map();
  for (const { workload, records } of selected) {
    const counted = new Set();
    for (const { finding } of records) {
      const name = finding[key] ?? workload[key];
      if (counted.has(name)) continue; // The worst record is the first.
      counted.add(name);
      if (!counts.has(name)) counts.set(name, data.verdicts.map(() => 0));
      counts.get(name)[finding.rank] += 1;
    }
  }
  const rows = [...counts].map(([name, parts]) => ({ name, parts, total: parts.reduce((a, b) => a + b) }));
  const bySeverity = (a, b) => data.severities.indexOf(a.name) - data.severities.indexOf(b.name);
  const byVerdicts = (a, b) => a.parts.map((part, rank) => b.parts[rank] - part).find(Boolean) ?? (a.name < b.name ? -1 : 1);
  return rows.sort(key === "severity" ? bySeverity : byVerdicts);
}

function drawBar({ name, parts, total }, longest, pressed, onclick) {
  const track = element("span", "track");
  const said = [];
  parts.forEach((part, rank) => {
    if (!part) return;
    track.appendChild(element("i", data.verdicts[rank])).style.width = `${(100 * part) / longest}%`;
    said.push(`${plural(part, "workload")} ${data.verdicts[rank]}`);
  });
  const counts = element("span", "total", element("b", "", number(parts[0])), ` / ${number(total)}`);
  const bar = button("bar", onclick, element("span", "label", name), track, counts);
  bar.value = name;
  bar.title = bar.ariaLabel = `${name}: ${said.join(", ")}`;
  bar.ariaPressed = pressed;
  return bar;
}

// A chart ignores its own filter, so that it still offers the other choices.
function drawChart(key, state, selected) {
  const rows = chartRows(key, state[key] ? selectFrom(workloads, { ...state, [key]: "" }) : selected);
  const longest = rows.reduce((most, row) => Math.max(most, row.total), 1);
  const bars = rows
    .filter((row, at) => at < BARS || row.name === state[key])
    .map(({ name, ...counts }) => {
      const pressed = state[key] === name;
      return drawBar({ name, ...counts }, longest, pressed, () => go({ [key]: pressed ? "" : name }));
    });
  const rest = rows.length > bars.length && element("p", "rest muted", `and ${number(rows.length - bars.length)} more`);
  const chart = byId(`chart-${key}`);
  const focused = chart.contains(document.activeElement) ? document.activeElement.value : null;
  fill(chart, rest ? [...bars, rest] : bars);
  if (focused !== null) (bars.find((bar) => bar.value === focused) ?? bars[0] ?? byId(key)).focus({ preventScroll: true });
}

// The charts keep the height that they have with no filter, so that the search box stays put while one types in it.
function setUpCharts() {
  const all = selectFrom(workloads, NO_FILTERS);
  for (const key of CHARTS) {
    byId(`chart-${key}`).style.setProperty("--rows", Math.min(chartRows(key, all).length, BARS + 1));
  }
  const present = data.verdicts.filter((verdict) => findings.some((finding) => finding.verdict === verdict));
  fill(byId("legend"), present.map((verdict) => element("span", "", element("i", verdict), verdict)));
}
