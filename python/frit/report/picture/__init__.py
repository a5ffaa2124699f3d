"""A report as HTML, with its drawings as inline SVG. It has no script, and loads nothing."""

from frit.report.picture.page import document, fragment

__all__ = ["document", "fragment"]
