"""The site's settings, for Sphinx: `make docs`."""

from sb3x import __version__
from sb3x.config.registry import BY_CLASS_NAME

project, release = "sb3x", __version__
extensions = ["myst_nb", "sphinx.ext.autodoc"]
html_theme = "furo"
html_show_copyright = False
default_role = "code"
myst_heading_anchors = 3
nb_execution_mode = "off"  # The tests run the notebook.
suppress_warnings = ["ref.ref"]  # SB3's docstrings point to pages of its own.
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
toc_object_entries_show_parents = "hide"


def _list_algorithms(_app: object, _name: str, source: list[str]) -> None:
    classes = "\n".join(f".. autoclass:: sb3x.{name}" for name in BY_CLASS_NAME)
    source[0] = source[0].replace(".. every algorithm", classes)


def setup(app) -> None:
    app.connect("source-read", _list_algorithms)
