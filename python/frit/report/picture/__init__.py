"""A report as HTML, with its drawings as inline SVG. It has no script, and loads nothing."""
