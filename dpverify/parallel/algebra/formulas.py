"""Expressions as people write them."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from dpverify.parallel.algebra.expressions import Expr

_SUM, _PRODUCT, _ATOM = 1, 2, 4
_LONGEST = 240


def formula(node: Expr) -> str:
    """As much of it as fits on a few lines, with `...` for the rest."""
    text = "..."
    for depth in range(1, 24):
        longer = _written(node, depth)[0]
        if len(longer) > _LONGEST:
            break
        text = longer
    return text


def _written(node: Expr, depth: int) -> tuple[str, int]:
    """The text, and how tightly it binds."""

    def part(arg: Expr, least: int = 0) -> str:
        text, binding = _written(arg, depth - 1)
        return f"({text})" if binding < least else text

    def listed(args: Sequence[Expr], least: int = 0) -> list[str]:
        shown = [part(arg, least) for arg in (args if len(args) <= 6 else (*args[:3], args[-1]))]
        return shown if len(args) <= 6 else [*shown[:3], "...", shown[-1]]

    args = node.args
    match node.op:
        case "const":
            short = not isinstance(node.data, Fraction) or node.data.denominator <= 100
            text = str(node.data) if short else f"{float(node.data):.6g}"
            return text, _PRODUCT if "/" in text or text[0] == "-" else _ATOM
        case "cell":
            source, index = node.data
            return source.name + (f"[{', '.join(map(str, index))}]" if index and source.shape else ""), _ATOM
        case "size":
            return str(node.data), _ATOM if node.data.op == "var" else 0
        case "copy":
            return _written(args[0], depth)
        case _ if not depth:
            return "...", _ATOM
        case "add":
            return " + ".join(listed(args, _SUM)).replace("+ -", "- "), _SUM
        case "mul" if args[0].op == "const" and args[0].data == -1:
            return f"-{part(args[1], _PRODUCT)}", _PRODUCT
        case "mul":
            return f"{part(args[0], _PRODUCT)}*{part(args[1], _PRODUCT)}", _PRODUCT
        case "div":
            return f"{part(args[0], _PRODUCT)}/{part(args[1], _PRODUCT + 1)}", _PRODUCT
        case "pow":
            return f"{part(args[0], _ATOM)}^{node.data}", _PRODUCT + 1
        case "less" | "equal":
            return f"{part(args[0], _SUM)} {'<' if node.op == 'less' else '=='} {part(args[1], _SUM)}", 0
        case "all":
            return " and ".join(listed(args, _SUM)), 0
        case "sum" | "greatest":
            return f"{node.op}({part(args[0])} for {node.data[0]} < {node.data[1]})", _ATOM
        case "wrap":
            return f"{'' if node.data[1] else 'u'}int{node.data[0]}({part(args[0])})", _ATOM
    name = {"apply": node.data, "if": "where", "nan": "isnan", "infinite": "isinf"}.get(node.op, node.op)
    return f"{name}({', '.join(listed(args))})", _ATOM
