"""Bodies of f(a, b, c) that use the models of NumPy."""

CASES = {
    "arange": "return np.arange(a, b, 2), (np.arange(a) * b + c)[1:], np.arange(a).size",
    "scalars": """
        return np.arange(a)[b] + c, np.array([a, b]).tolist(), int(np.ceil(a / 3)), int(np.floor(a / 3))
    """,
    "array_split": "return np.array_split(np.arange(a), abs(b) + 1)",
    "split": "return np.split(np.arange(a), abs(b) + 1)",
    "cumsum_and_mask": "return np.cumsum([b] * a), np.arange(a)[np.arange(a) % 3 == b]",
    "concatenate": "return np.concatenate([np.arange(a), np.arange(b)])",
    "operators": """
        return (
            (x := np.arange(a))[(x >= b) & ~(c < x)],
            x[(x == x[::-1]) ^ (x < b)], x * x - x, b + (x < c), (x > b) // 2
        )
    """,
    "minimum_maximum_clip_where": """
        return (
            np.minimum(x := np.arange(a), b), np.maximum(b, c), x.clip(b, c), np.clip(x, None, c),
            np.where(x < b, x, c)
        )
    """,
    "flatnonzero": """
        return np.flatnonzero(np.arange(a) - b), np.where(np.arange(a) % 3 == c), np.arange(a).cumsum()
    """,
    "sum": "return np.arange(a).sum(), np.sum(np.arange(a) < b)",
    "array_of_indices": "return np.arange(a)[np.arange(b, c)]",
    "pad": "return np.pad(np.arange(a), (b, c), constant_values=-1)",
    "split_at_cuts": "return np.split(np.arange(a), [b, c]), np.array_split(np.arange(a), range(b))",
    "row_of_a_reshape": "return (x := np.arange(a).reshape(abs(b), -1))[c], x.shape",
    "column_of_a_reshape": "return np.arange(a).reshape((-1, abs(b)))[:, c]",
    "transpose": "return np.arange(abs(a * b)).reshape(abs(a), abs(b)).T[c, :]",
    "asarray_copy_item": "x = np.asarray([a, b], dtype=int).copy(); return x, x[0].item()",
    "nonzero": "x = np.arange(a) - b; return np.nonzero(x), x.nonzero()",
}

REAL_CASES = {
    "numpy_sums": """
        x = np.array([[a, b], [c, 1]])
        return np.sum(x) + x.sum(axis=0)[1] + x.mean() + np.mean(np.asarray([a, c]))
    """,
    "numpy_products": """
        x = np.array([a, b])
        return np.dot(x, [c, 2]) + x.dot(x) + np.average(x, weights=[1, 3])
    """,
    "numpy_bounds": """
        x = np.array([a, b])
        return (np.maximum(x, c) + np.minimum(x, 2) + np.clip(x, 0, c) + x.clip(c, None)).sum()
    """,
    "numpy_where": "x = np.array([a, b]); return np.where(x > c, x, 1)[0]",
    "numpy_flattening": """
        x = np.array([[a, b], [c, 1]])
        return np.concatenate(x)[1] + x.ravel()[2] + x.flatten()[0]
    """,
}
