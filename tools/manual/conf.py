"""Sphinx's settings, for tools/build_manual.py."""

import rushlight

project = html_title = "Rushlight"
release = rushlight.__version__

extensions = ["myst_parser"]
myst_heading_anchors = 6
smartquotes = add_function_parentheses = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_theme_options = {
    "light_css_variables": {"color-brand-primary": "#9a5b00", "color-brand-content": "#9a5b00"},
    "dark_css_variables": {"color-brand-primary": "#ffc266", "color-brand-content": "#ffc266"},
}
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = False


def list_first_name_only(app, domain, kind, content):
    """Keep an entry's other names out of the page's contents. Search still finds them."""
    for signature in content.parent.children[1:-1]:
        signature["_toc_name"] = ""


def setup(app):
    app.connect("object-description-transform", list_first_name_only)
