"""The primitive operations on terms, with the rules by which they find a node that exists already."""
