import graphlib
import subprocess
import sys

import grimp


def test_no_modules_import_each_other():
    graph = grimp.build_graph("feedline", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # It raises CycleError, with the modules of the cycle.
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 300


def test_sources_and_operators_are_imported_when_they_are_first_used():
    script = """
import sys, feedline
print(sorted({"asyncio", "multiprocessing", "feedline.text", "feedline.formats.images"} & set(sys.modules)))
print([name for name in feedline.__all__ if name not in dir(feedline) or not hasattr(feedline, name)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n[]\n"
