"""Logs, timers and checkpoints stop no proof, unless the training may depend on them."""

import pytest

from tests.parallel.scripts.training import check, failures

pytestmark = pytest.mark.slow
lengthy = pytest.mark.lengthy

BEST = "best, began = math.inf, time.time()"


def test_logs_timers_and_the_best_so_far(tmp_path):
    after = """
        seconds, value = time.time() - began, loss.item()
        logging.warning("loss %.3f after %.1f s", value, seconds)
        line = f"{value:.3f} {loss} {round(value, 2)} {8 / seconds:,.0f} " + "%.2f %f" % (value, loss)
        with open("log.txt", "a") as log:
            print(line, json.dumps({"loss": value, "seconds": seconds}), file=log)
            json.dump({"losses": [value]}, log, indent=2)
            csv.writer(log).writerow([step, value])
        if value < best:
            best = value
            if rank == 0:
                torch.save({name: each.cpu() for name, each in model.state_dict().items()}, "best.pt")
    """
    assert not failures(check(tmp_path, ready=BEST, after=after))
    assert [path.name for path in tmp_path.iterdir()] == ["train.py"]


@pytest.mark.parametrize(
    "after",
    [
        "if loss.item() < best:\n    best = loss.item()\nelse:\n    model[0].bias.data *= 2",
        *(
            pytest.param(each, marks=lengthy)
            for each in [
                "if loss.item() > 1e6:\n    dist.barrier()",
                "if loss.item() > 1e6:\n    break",
                "assert loss.item() < 1e6",
                "if loss.item() > 1e6 and loss.item() > 1e7:\n    model[0].bias.data *= 2",
                "if time.time() - began > 3600:\n    dist.barrier()",
                "if 50 < time.time() - began < 60:\n    model[0].bias.data *= 2",
                "if int(time.time() - began) > 3600:\n    model[0].bias.data *= 2",
                "import datetime\nif datetime.timedelta(seconds=time.time() - began).days:\n    dist.barrier()",
                "try:\n    model[0].bias.data *= float(f'{loss:.3f}')\nexcept ValueError:\n    pass",
                "if rank == 0 and loss.item() > 1e6:\n    open('stop', 'w').close()\ndist.barrier()\n"
                "if rank == 1 and os.path.exists('stop'):\n    model[0].bias.data *= 2",
                "if rank == 1 and int(time.time() - began) > 3600:\n    dist.barrier()",
                "if (time.time() - began) // 3600:\n    model[0].bias.data *= 1 + rank",
                "spent = torch.zeros(1)\nspent[0] = time.time() - began\nif spent.item() > 3600:\n    dist.barrier()",
                "model[0].bias.data *= time.time() - began",
                "model[0].bias.data *= float(f'{loss.item():.3f}')",
                "model[0].bias.data *= float('%f' % loss.item())",
                "model[0].bias.data *= round(loss.item(), 2)",
                "model[0].bias.data *= json.loads(json.dumps(loss.item()))",
                "if 'e-' in '%g' % loss.item():\n    model[0].bias.data *= 2",
                "if f'{loss.item():.1f}' == '0.0':\n    model[0].bias.data *= 2",
            ]
        ),
    ],
)
def test_training_that_depends_on_a_loss_or_a_time_is_not_proved(tmp_path, after):
    assert check(tmp_path, ready=BEST, after=after)["replicas-agree"].verdict != "proved"


@lengthy
@pytest.mark.parametrize(
    "after",
    [
        "if time.time() - began > 10:\n    print(step)",
        "if not math.isfinite(loss.item()):\n    sys.exit(1)",
        "print(time.strftime('%H:%M'), datetime.timedelta(seconds=int(time.time() - began)))",
        "bar.set_postfix(loss=loss.item())\nbar.set_description(f'loss {loss:.2f}')\nbar.update()",
        "with torch.no_grad():\n    score = model(x).mean()\ndist.all_reduce(score)\nbest = min(best, score.item())",
    ],
)
def test_these_do_no_harm(tmp_path, after):
    pytest.importorskip("tqdm")
    ready = f"import datetime, tqdm\nbar = tqdm.tqdm(total=9)\n{BEST}"
    assert not failures(check(tmp_path, ready=ready, after=after))


@lengthy
def test_built_in_types_are_themselves_and_take_a_loss(tmp_path):
    ready = """
        import dataclasses
        @dataclasses.dataclass
        class Settings:
            rate: float | None = None
            kind: type[int] | None = int
        def kind_of(value):
            return type(value)
        assert dataclasses.fields(Settings)[0].type == float | None and Settings().kind is int
        best = 0.0
    """
    after = """
        best = max(best, float(loss), math.exp(loss.item()))
        assert isinstance(best, float) and kind_of(best) is float
        later: type[int] | None = None
        print(best, int(loss))
    """
    assert not failures(check(tmp_path, ready=ready, after=after))
