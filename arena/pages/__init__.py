"""Tables to HTML. The dashboard and the report share these templates, styles and scripts."""
