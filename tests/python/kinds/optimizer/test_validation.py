"""Nothing is claimed for values that an optimizer rejects, so rejecting the samples refutes nothing."""


def test_an_optimizer_that_validates_its_inputs(write, check):
    file = write("""
        import math

        @dv.optimizer
        def small_rate(params, state, shared, means, rate):
            if not 0 < rate < 0.01:
                raise TypeError(f"{rate} is not a learning rate")
            return params - rate * means, state, shared

        @dv.optimizer(shared=2)
        def step_and_decay(params, state, shared, means, rate):
            assert shared[0] >= 1
            return params - means * math.log(1 - shared[1]), state, shared

        @dv.optimizer
        def one_rate_only(params, state, shared, means, rate):
            assert rate == 0.123
            return params - rate * means, state, shared

        @dv.optimizer
        def wrong_behind_a_check(params, state, shared, means, rate):
            assert rate < 0.01
            return params - rate * means.mean(), state, shared
    """)
    assert {result.subject: result.verdict for result in check(file, jobs=1).results} == {
        "small_rate": "proved",
        "step_and_decay": "proved",
        "one_rate_only": "undecided",
        "wrong_behind_a_check": "refuted",
    }
