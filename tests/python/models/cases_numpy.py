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
    "filled": """
        x = np.full((a, 2), b)
        return x, np.zeros(c, dtype=int), np.ones((2, c), bool), np.zeros_like(x), np.ones_like(x.T, dtype=np.int64)
    """,
    "attributes": """
        x = np.arange(2 * abs(a)).reshape(2, 1, -1)
        return x.ndim, x.shape, x.size, len(x), x.T, x[..., b:c]
    """,
    "astype": """
        x = np.arange(a)
        return (x > b).astype(int), x.astype(bool), (x % 9).astype("int32") + 1, np.zeros(2, dtype=x.dtype), x.copy()
    """,
    "narrow_scalar": "x = np.arange(4, dtype=np.int32); y = x[a]; y += 1; return x, y * 2, int(y), x[1:2].item()",
    "write_an_element": "x = np.arange(a); y = x[::-1]; z = x[1]; x[b] = c; y[0] += 1; return x, y, z",
    "write_a_slice": "x = np.arange(a); y = x.copy(); x[b::2] = c; x[1:] += x[:-1]; x[:c] *= 2; return x, y",
    "write_in_place": "x = y = np.arange(a); z = np.asarray(x); w = np.array(x); y += b; return x, z, w",
    "write_a_column": "x = np.zeros((abs(a), 3), int); x[:, b] = np.arange(abs(a)); x.T[1:, :c] += 5; return x",
    "write_through_a_mask": "x = np.arange(a); x[x % 3 == b] = c; return x",
    "write_at_positions": "x = np.zeros(a, int); x[np.arange(0, b, 2)] = np.arange(0, b, 2) + c; return x",
    "write_in_a_loop": """
        x = np.zeros(a, int)
        for i in range(b):
            x[i] = i + c
        return x
    """,
    "rows_by_position": "return np.arange(6).reshape(3, 2)[[a, b]], np.arange(5)[[c]], np.arange(3)[None, 1:]",
    "broadcasting": "return np.arange(a)[:, None] * b + np.arange(c), -np.arange(a)",
    "roll_tile_repeat": "x = np.arange(a); return np.roll(x, b), np.tile(x, abs(c)), np.repeat(x, abs(c))",
    "stack_and_join": """
        x = np.stack([np.arange(a), np.arange(a) + b], axis=1)
        return x, np.concatenate([x, x + 1], axis=1), x.sum(axis=1), x.T.ravel(), x.T.flatten(), x.T.tolist()
    """,
    "flat_views": """
        x = np.arange(6); m = np.reshape(x, (2, 3)); f = m.flatten(); m.ravel()[a] = 9; x[::2].reshape(3, 1)[b] = 7
        return x, f
    """,
    "split_along_an_axis": "return np.array_split(np.arange(2 * abs(a)).reshape(2, -1), abs(b) + 1, axis=1)",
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
    "numpy_writes": "x = np.zeros(3); x[:2] = [a, b]; x /= 2; x[2] += c; return x, x @ np.ones(3)",
    "numpy_where": "x = np.array([a, b]); return np.where(x > c, x, 1)[0]",
    "numpy_flattening": """
        x = np.array([[a, b], [c, 1]])
        return np.concatenate(x)[1] + x.ravel()[2] + x.flatten()[0]
    """,
}
