"""Bodies of f(a, b, c) that use the models of torch."""

CASES = {
    "strided_slice": "t, n = torch.arange(abs(a)), abs(b) + 1; return t[b:c:2].tolist()",
    "chunk_method": "t, n = torch.arange(abs(a)), abs(b) + 1; return t.chunk(n)[c].tolist()",
    "split_method": "t, n = torch.arange(abs(a)), abs(b) + 1; return t.split(n)[c].tolist()",
    "chunk": "t, n = torch.arange(abs(a)), abs(b) + 1; return torch.chunk(t, n)[c].tolist()",
    "split": "t, n = torch.arange(abs(a)), abs(b) + 1; return torch.split(t, n)[c].tolist()",
    "tensor_split": "t, n = torch.arange(abs(a)), abs(b) + 1; return torch.tensor_split(t, n)[c].tolist()",
    "sym_min_max": "return torch.sym_min(a, b), torch.sym_max(b, c)",
    "guards": """
        from torch.fx.experimental.symbolic_shapes import guard_or_false, guard_or_true
        return guard_or_false(a < b), guard_or_true(b == c)
    """,
}
