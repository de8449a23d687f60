// The view of the exceptions, the most pressing first.

// In a glob, `*` is any run of characters and `?` is one. Only the last `*` is ever retried, so none is slow.
function globMatches(glob, name) {
  let [at, star, resume] = [0, -1, 0];
  for (let position = 0; position < name.length; ) {
    if (glob[at] === "*") [star, resume] = [at++, position];
    else if (glob[at] === "?" || glob[at] === name[position]) [at, position] = [at + 1, position + 1];
    else if (star >= 0) [at, position] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(glob.slice(at));
}

// An exception has no severity, verdict or fix. Those filters keep the exceptions to the policies that they select.
function selectExceptions(state, selected) {
  const [policies, excusing] = [new Set(), new Set()];
  for (const { records } of selected) {
    for (const { finding } of records) {
      policies.add(finding.policy);
      for (const name of finding.exceptions) excusing.add(name);
    }
  }
  const terms = termsOf(state);
  const inNamespace = (globs) => !globs.length || globs.some((glob) => globMatches(glob, state.namespace));
  return exceptions.filter(
    (each) =>
      excusing.has(each.name) ||
      ((!state.namespace || inNamespace(each.namespaces)) &&
        (!state.policy || each.policies.includes(state.policy)) &&
        (!(state.severity || state.verdict || state.fix) || each.policies.some((name) => policies.has(name))) &&
        terms.every((term) => each.words.includes(term))),
  );
}

const exceptionCells = (each) => [
  element("b", "", each.name),
  badge(each.state),
  element("span", "date", each.expires || "never"),
  number(each.excused),
  each.namespaces.join(", ") || "any",
  policyNames(each.policies),
  each.reason,
];

const exceptionsView = {
  noun: "exception",
  pageSize: 100,
  select: selectExceptions,
  summary(selected) {
    const pressing = selected.filter((each) => each.state !== "active").length;
    return `${plural(selected.length, "exception")}, ${number(pressing)} to look at`;
  },
  draw: (selected) => [
    table(["Name", "State", "Expires", "Findings", "Namespaces", "Policies", "Reason"], selected.map(exceptionCells)),
  ],
};
