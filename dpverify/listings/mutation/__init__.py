"""Small wrong edits of a program, to show how much the contracts catch."""
