import graphlib

import grimp


def test_no_modules_import_each_other():
    graph = grimp.build_graph("feedline", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # It raises CycleError, with the modules of the cycle.
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 300
