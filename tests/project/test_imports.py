"""The source's imports, those for type checking included, which `lint-imports` leaves out."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def circle_in(package, graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.find_descendants(package)}
    imports[package] = graph.find_modules_directly_imported_by(package)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return []


@pytest.fixture
def graph():
    return grimp.build_graph("evenhand", cache_dir=None)


@pytest.mark.parametrize("part", ["models", "mitigation", "execution", "tracking", "io", "replies"])
def test_no_modules_import_each_other_in_a_circle(graph, part):
    assert circle_in(f"evenhand.{part}", graph) == []


def test_a_circle_is_found(graph):
    graph.add_import(importer="evenhand.models.local.layout", imported="evenhand.models.local.model")
    assert "evenhand.models.local.layout" in circle_in("evenhand.models", graph)
