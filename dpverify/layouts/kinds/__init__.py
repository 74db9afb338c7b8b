"""The kinds of declaration that are interpreted. Each is one folder, named as its decorator is."""
