import pytest

from docs import build_api


@pytest.mark.parametrize("package", build_api.packages())
def test_every_public_name_has_a_docstring(package):
    names = build_api.public_names(build_api.packages()[package])
    assert names
    for name, kind in list(names.items()):
        if isinstance(kind, type):
            names |= {f"{name}.{part}": member for part, member in build_api.members(kind)}
    assert [name for name, thing in names.items() if not build_api.summary(thing)] == []


def test_the_page_is_current():
    is_current = build_api.PAGE.read_text("utf-8") == build_api.page()
    assert is_current, "Run python docs/build_api.py"
