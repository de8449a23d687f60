// Unpacks what page_data.py wrote. Workloads share equal findings.

const data = JSON.parse(byId("data").textContent);
const text = (position) => data.strings[position];
const wordsOf = (...texts) => texts.flat().join("\n").toLowerCase();
const links = new Map(Object.entries(data.links));
const CLUSTER = "(cluster)";

const findings = data.findings.map(([texts, exceptions]) => {
  const finding = Object.fromEntries(data.findingKeys.map((key, at) => [key, text(texts[at])]));
  finding.exceptions = exceptions.map(text);
  finding.rank = data.verdicts.indexOf(finding.verdict);
  finding.weight = finding.rank * data.severities.length + data.severities.indexOf(finding.severity);
  finding.words = wordsOf(finding.policy, finding.rule, finding.message, finding.field, finding.found, finding.container);
  return finding;
});

// A record is a finding in one workload. `seen` names the pods that have it, where the workload itself does not.
function unpackWorkload([namespace, kind, name, images, positions, seenOn]) {
  const workload = { namespace: text(namespace) || CLUSTER, kind: text(kind), name: text(name), images: images.map(text) };
  workload.words = wordsOf(`${workload.kind} ${workload.namespace}/${workload.name}`, workload.images);
  const own = positions.length - seenOn.length;
  workload.records = positions
    .map((position, at) => ({ finding: findings[position], seen: at < own ? "" : text(seenOn[at - own]) }))
    .sort((a, b) => a.finding.weight - b.finding.weight);
  return workload;
}

const reported = data.workloads.map(unpackWorkload);
const freed = data.freed.map(unpackWorkload);
// The worst come first.
const workloads = [...reported].sort((a, b) => a.records[0].finding.weight - b.records[0].finding.weight);

const changes = data.changes.map(([change, position, at, policies]) => {
  return { change, workload: (change === "freed" ? freed : reported)[position], at, policies: policies.map(text) };
});

const exceptions = data.exceptions.map(([name, state, expires, excused, reason, policies, namespaces]) => {
  const exception = { name: text(name), state, expires, excused, reason: text(reason) };
  Object.assign(exception, { policies: policies.map(text), namespaces: namespaces.map(text) });
  exception.words = wordsOf(exception.name, state, exception.reason, exception.policies, exception.namespaces);
  return exception;
});
