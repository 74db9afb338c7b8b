"""`dpverify torchrun`."""

from argparse import ArgumentParser, Namespace

from dpverify.base.suite import Options
from dpverify.cli import check
from dpverify.parallel.scripts import command

arranged = command.arranged


def configure(parser: ArgumentParser) -> None:
    parser.usage = "dpverify torchrun [OPTION...] SCRIPT [ARGUMENT...]"
    parser.description = (
        "Checks the first steps of a training script, with no edit and no GPU: that no rank raises or hangs, that\n"
        "replicas stay equal and, with --against, that it trains what one rank would. What it writes goes to a\n"
        "scratch folder. torchrun's flags for the rendezvous and for logs are taken, and make no difference."
    )
    parser.epilog = """\
examples:
  dpverify torchrun --nproc-per-node 8 train.py --tp 8
  dpverify torchrun --nnodes 2 --nproc-per-node 8 --against '--tp 1' train.py --tp 8

exit status: 0 proved, 1 refuted, 2 bad usage or input, 3 undecided"""
    command.add_flags(parser)
    add = parser.add_argument
    add("--only", metavar="GLOB", action="append", help="only the matching subject/property; repeatable")
    add("--timeout", metavar="SECONDS", type=float, help=f"for each property (default: {Options.timeout:g})")
    check.add_reports(parser)


def run(args: Namespace) -> int:
    args.targets, args.strict = [str(command.from_flags(args))], False
    return check.run(args)
