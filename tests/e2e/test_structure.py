"""No modules import each other, even lazily or for types alone. `make lint` checks the floors between packages."""

import graphlib

import grimp


def test_no_modules_form_a_cycle():
    graph = grimp.build_graph("webhook", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 200  # A cycle raises, and is named.
