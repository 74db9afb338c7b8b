"""What the other folders of python/ share: sizes, declarations, source files and limits."""
