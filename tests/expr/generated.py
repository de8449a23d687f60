"""Hypothesis strategies for expressions and documents that share a few keys, so that they meet."""

import json

from hypothesis import strategies as st

KEYS = st.sampled_from(["a", "b", "c"])
SCALARS = st.sampled_from([None, True, False, 0, 1, -1, 2, 1.0, 2.5, "", "a", "b", "1", "ab"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8)
_RECORDS = st.lists(st.dictionaries(KEYS, VALUES, min_size=1), min_size=1, max_size=3)
DOCUMENTS = st.fixed_dictionaries({"a": _RECORDS, "b": st.dictionaries(KEYS, VALUES | _RECORDS), "c": VALUES})

_STANDARD = [
    *(f"%s {operator} %s" for operator in ("==", "!=", "<", ">=", "&&", "||", "|")),
    *(
        f"%s{step}"
        for step in (".a", ".b", "[0]", "[-1]", "[*]", "[*].a", "[]", "[].b", ".*", ".*.a", "[1:]", "[::-1]")
    ),
    *("%s[?%s]", "%s[?%s].c", "a[?%s]", "a[*].[%s]", "%s.[%s, %s]", "%s.{a: %s}", "[%s, %s]", "{a: %s, b: %s}"),
    *("!(%s)", "(%s)", "not_null(%s, %s)", "contains(%s, %s)", "contains(['a', `null`], %s)", "contains(%s, 'a')"),
    *(f"{name}(%s)" for name in ("length", "keys", "values", "type", "to_array", "to_number", "reverse", "sort")),
    *("max(%s)", "sum(%s)", "avg(%s)", "abs(%s)", "merge(%s, %s)", "starts_with(%s, %s)", "join('-', %s)"),
    *("map(&%s, %s)", "sort_by(%s, &%s)", "max_by(%s, &%s)"),
]
_STRUCTURAL = ["concat(%s, %s)", "items(%s)", "lookup(%s, %s)", "lookup(%s, 'a')", "if(%s, %s, %s)", "a[?root().%s]"]


def _expressions(forms):
    literals = st.one_of(SCALARS, VALUES).map(lambda value: f"`{json.dumps(value)}`")
    atoms = st.sampled_from(["a", "b", "c", "@", "a[0]", "a[*].a", "b.a", "b.b", "a[0].b"])

    def combine(inner):
        return st.builds(
            lambda form, parts: form.replace("root().%s", "root().c == %s") % tuple(parts[: form.count("%s")]),
            st.sampled_from(forms),
            st.lists(inner, min_size=3, max_size=3),
        )

    first = st.one_of(atoms, atoms, literals)
    second = first | combine(first)
    return combine(second | combine(second))


STANDARD_EXPRESSIONS = _expressions(_STANDARD)
ALL_EXPRESSIONS = _expressions(_STANDARD + 2 * _STRUCTURAL)
