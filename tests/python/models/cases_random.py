"""Bodies of f(a, b, c) that shuffle with `random` or NumPy. torch's shuffles are in cases_torch.py."""

CASES = {
    "shuffle_twice": """
        import random
        g, x = random.Random(b), list(range(3, a))
        g.shuffle(x); y = x[:]; g.shuffle(y)
        return x, y
    """,
    "reseed_and_sample": """
        import random
        g = random.Random()
        g.seed(b + 1)
        return g.sample(range(a), c), g.sample((7, 8, 9), k=2)
    """,
    "global_generator": """
        import random
        random.seed(b); x = [None, *range(a)]; random.shuffle(x)
        return x, random.sample(x, 1)
    """,
    "random_state": """
        g, x, y = np.random.RandomState(b), list(range(a)), np.arange(a)
        g.shuffle(x); g.shuffle(y[1::2]); z = g.permutation(c); g.seed(3)
        return x, y, z, g.permutation([a, b, c])
    """,
    "numpy_global_generator": """
        np.random.seed(b); x = np.arange(a); np.random.shuffle(x)
        return x, np.random.permutation(x), x
    """,
    "default_rng": """
        g, x, y = np.random.default_rng([b, 5]), list(range(a)), np.arange(c)
        g.shuffle(x); g.shuffle(y)
        return x, y, np.random.default_rng(seed=b).permutation(a)
    """,
    "a_generator_for_each_epoch": "return [np.random.default_rng(e).permutation(a).tolist() for e in range(b)]",
}
