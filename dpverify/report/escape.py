"""Keeps users' text from acting on whatever displays it."""


def visible(text: str) -> str:
    """The text on one line, with what does not print (control characters, bidi marks, surrogates) spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
