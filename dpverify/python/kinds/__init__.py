"""The kinds of declaration. Each is one folder, named as its decorator is."""

import pkgutil


def decorator_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]
