"""All the nodes of one proof. The reference's are made first, and a rank makes one only where none of those serves."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from dpverify.parallel.equivalence.values import addresses, prints
from dpverify.parallel.equivalence.values.addresses import Address, Refine, Sizes, row_major
from dpverify.parallel.equivalence.values.facts import Facts
from dpverify.parallel.equivalence.values.scales import UNIT
from dpverify.parallel.equivalence.values.terms import FIRST_NUMBER, IOTA, Node, Term, inputs_of
from dpverify.parallel.graph.evidence import Embedding, Evidence
from dpverify.parallel.graph.operations import Site


class Table:
    def __init__(self, *, strict: bool = True) -> None:
        self.is_strict = strict  # if not, its nodes are right only where all is finite, which serves to find a fault
        self.rank: int | None = None  # whose operation is being carried out; None for the reference's
        self.owners = 1  # of the job, for the rules whose budgets grow with it
        self.site: Site | None = None
        self.operation = ""  # the name of the one at that site
        self.gives_scalar = True  # whether that operation's whole result is one element
        self.evidence = Evidence()
        self.nodes: list[Node] = []
        self.zero_divisors = 0  # how often a divisor may have been 0
        self.unknowns = 0  # how many nodes of junk there are
        self.memo: dict[Hashable, Any] = {}  # for what a rule has worked out
        # For a node of the reference's: a box, a part of the node, and the rank's own term that was shown to equal it.
        self.restated: dict[Node, list[tuple[Sizes, Term, Term]]] = {}
        self.divisors: dict[tuple[Sizes, Term], Site] = {}  # what ranks divide by, or take the logarithm of
        self.watchers: list[Callable[[Node], None]] = []  # each is told of every new operation's node
        self._exact: dict[Hashable, Node] = {}
        self._by_operands: dict[Hashable, list[Node]] = {}  # this and the next have the reference's nodes only
        self._by_print: dict[int | None, list[Node]] = {}
        self._embeddings: dict[Hashable, tuple[Address, ...] | Refine | None] = {}

    def source(self, op: str, name: Hashable, size: int, known: Facts) -> Node:
        """A node with no operands. There is one for each name."""
        if (node := self._exact.get((op, name))) is None:
            node = self._exact[op, name] = self._new(op, (size,) * (size > 1), known, (0, 0), shared=op != "junk")
            node.data = name
            node.is_weight = op == "table" and (known.is_flag or known.down)
        return node

    def find(self, op: str, sizes: Sizes, operands: Sequence[Term], data: Any = None) -> Term | None:
        """The same operation on the same elements, as a part of one of the reference's nodes."""
        partly = None
        for node in self._by_operands.get(_key(op, data, operands), ()):
            try:
                maps = self.embed(sizes, [term[2:4] for term in operands], node.sizes, [t[2:4] for t in node.operands])
            except Refine as cut:
                partly = partly or cut
                continue
            if maps is not None:
                return Term(UNIT, node, *addresses.through(maps, row_major(node.sizes), len(sizes)))
        if partly:
            raise partly
        return None

    def embed(
        self, sizes: Sizes, ours: Sequence[Address], axes: Sizes, theirs: Sequence[Address]
    ) -> tuple[Address, ...] | None:
        """As `addresses.embed`, but only a rank's box is cut."""
        key = sizes, tuple(ours), axes, tuple(theirs)
        if (found := self._embeddings.get(key)) is None and key not in self._embeddings:
            try:
                found = addresses.embed(*key)
            except Refine as cut:
                found = cut
            if isinstance(found, tuple):
                self.evidence.embeddings.append(Embedding(*key, found))
            self._embeddings[key] = found
        if not isinstance(found, Refine):
            return found
        if self.rank is None:
            return None
        raise type(found)(found.digit, found.at)

    def make(
        self, op: str, sizes: Sizes, operands: Sequence[Term], known: Facts, data: Any = None, *, extend: bool = True
    ) -> Term:
        """A node for the operation. With `extend`, `known` must hold of all elements of the operands' nodes.

        Where all operands are read at the same addresses, the node is then defined on all that they have. So it
        does not matter whether a program slices before the operation or after it.
        """
        varying = [term for term in operands if term.node.size > 1]
        if extend and varying and all(_is_aligned(term, varying[0]) for term in varying):
            axes: Sizes = (varying[0].node.size,)
            offset, strides = varying[0][2:4]
            own = [Term(term.scale, term.node, 0, (int(term.node.size > 1),)) for term in operands]
        else:
            axes, steps, strides = addresses.axes_of(sizes, tuple([term.strides for term in operands]))
            offset, own = 0, [term._replace(strides=new) for term, new in zip(operands, steps, strict=True)]
        key = op, data, axes, tuple(own)
        if (node := self._exact.get(key)) is None:
            shared = self.rank is None
            node = self._exact[key] = self._new(op, axes, known, prints.of_operation(op, own), shared)
            node.operands, node.data = key[3], data
            node.is_scalar &= self.gives_scalar or all(term.node.is_scalar for term in own)
            node.is_constant = all(each.is_constant for each in inputs_of(node))
            node.is_weight = _is_weight(node)
            if shared:
                self._by_operands.setdefault(_key(op, data, own), []).append(node)
            for watcher in self.watchers:
                watcher(node)
        return Term(UNIT, node, offset, strides)

    def forget(self, node: Node) -> None:
        """No later operation is matched to this node of the reference's."""
        self._exact.pop((node.op, node.data, node.sizes, node.operands), None)
        for nodes in (
            self._by_operands.get(_key(node.op, node.data, node.operands), []),
            self._by_print.get(prints.up_to_scale(node.print), []),
        ):
            nodes[:] = [each for each in nodes if each is not node]

    def node(self, op: str, sizes: Sizes, operands: Sequence[Term], known: Facts, data: Any = None) -> Term:
        return self.find(op, sizes, operands, data) or self.make(op, sizes, operands, known, data)

    def alike(self, fingerprint: prints.Print) -> Sequence[Node]:
        """The reference's nodes of which a value with this fingerprint may be a multiple, or a share."""
        return self._by_print.get(prints.up_to_scale(fingerprint), ())

    def _new(self, op: str, sizes: Sizes, known: Facts, fingerprint: prints.Print, shared: bool) -> Node:
        number = FIRST_NUMBER + len(self.nodes)
        node = Node(number, op, sizes, known, fingerprint if all(fingerprint) else prints.arbitrary(number))
        node.site, node.operation, node.rank = self.site, self.operation, None if shared else self.rank
        self.nodes.append(node)
        if shared:
            self._by_print.setdefault(prints.up_to_scale(node.print), []).append(node)
        return node


def _key(op: str, data: Any, operands: Sequence[Term]) -> Hashable:
    return op, data, *[(term.node, term.scale, term.box) for term in operands]


def _is_weight(node: Node) -> bool:
    """The reference's sum over weights is none, so that what follows it is not."""
    if node.is_constant and node.op in ("less", "equal"):
        return node.size > 1
    if node.rank is None:
        return any(term.node.is_weight and not term.box for term in node.operands)
    return node.op == "exp" or any(term.node.is_weight or term.node.op == "exp" for term in node.operands)


def _is_aligned(term: Term, first: Term) -> bool:
    return not term.box and term.node is not IOTA and term.node.size == first.node.size and term[2:4] == first[2:4]


def by_age(term: Term) -> tuple[Any, ...]:
    """The order of the operands of an operation for which their order does not matter."""
    return term.node.number, term.strides, term.offset, term.box, [(n.number, p) for n, p in term.scale.factors]
