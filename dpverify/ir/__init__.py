"""The loop language: terms, and programs made of loops and stores."""
