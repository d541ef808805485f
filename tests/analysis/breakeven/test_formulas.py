"""Break-even from numbers alone. Published figures are from arXiv 2610.37700."""

import json

import pytest
from click.testing import CliRunner
from pytest import approx

from tollgraph.analysis.breakeven.verdict import breakeven_from_numbers as breakeven
from tollgraph.cli.main import main


def run(arguments):
    return CliRunner().invoke(main, ["breakeven", *arguments.split()])


def test_the_trap_is_dearer_although_f_beats_the_forecast():
    assert breakeven(2.95, 0, 0.025).f_star == approx(0.68, abs=0.005)
    found = json.loads(run("--alpha 4.10 --f 0.74 --r 0.025 --format json").stdout)
    assert (found["verdict"], found["feasible"]) == ("dearer", True)
    assert [found[key] for key in ("alpha", "f", "r", "cost_ratio")] == [4.1, 0.74, 0.025, 1.14185]
    assert [found[key] for key in ("f_star", "tax", "dividend")] == approx([0.7755, 3.10, 2.958], abs=2e-4)


def test_no_share_suffices_from_alpha_40():
    assert [breakeven(alpha, 1, 0.025).feasible for alpha in (39.9, 40, 41)] == [True, False, False]


def test_input_weighs_in_by_its_share_of_the_baseline():
    found = breakeven(2, 0.5, 0.2, rho=0.25, alpha_in=4, f_in=0.75, r_in=0)
    assert found.cost_ratio == 0.25 * 1 + 0.75 * 1.2
    assert breakeven(2, found.input.f_star, 0.2, rho=0.25, alpha_in=4, f_in=0.75, r_in=0).cost_ratio == 1


def test_latency():
    latency = breakeven(2, 0.9, 0.1, w=0.25, theta=0.2).latency
    assert (latency.f_star, latency.ratio, latency.feasible, latency.faster) == (0.8, 0.85, True, True)
    assert not breakeven(2, 0.9, 0.1, w=0.4, theta=0.2).latency.feasible  # α·w + θ = 1


def test_misrouting_ends_the_dividend_at_a_third():
    found = breakeven(1.25, 0.7, 0.5, q=0.2, kappa=2)
    assert (found.misrouting.q_limit, found.misrouting.f_star) == approx((1 / 3, 0.25 / (1.25 * 0.2)))
    assert breakeven(1.25, 0.7, 0.5, q=1 / 3, kappa=2).cost_ratio == approx(1.25)
    assert (breakeven(1.25, 0.7, 0.5).verdict, found.verdict) == ("cheaper", "dearer")


def test_the_table_includes_the_given_figures():
    cells = {(cell.alpha, cell.r): cell.f_star for cell in breakeven(4, 0.5, 0.25).table}
    assert (cells[4, 0.25], cells[2, 0.2]) == (1, 0.625)


@pytest.mark.parametrize(
    ("arguments", "f_star", "feasible", "words"),
    [
        ("--alpha 0.8 --f 0 --r 0.1", 0, True, "is cheaper: 0.80× a single call"),
        ("--alpha 1 --f 0 --r 0.1", 0, True, "too close to call"),
        ("--alpha 0.5 --f 1 --r 4", 0, True, "is dearer: 2.00×"),
        ("--alpha 2 --f 0.5 --r 1", None, False, "other models would not be enough"),
        ("--alpha 2 --f 0.5 --r 3", None, False, "+ 2.00 for dearer models = 4.00×"),
        ("--alpha 2 --f 0 --r 0.2", 0.625, True, "move 62% of output to cheaper models (now 0%)"),
        ("--alpha 4 --f 1 --r 0", 0.75, True, "is cheaper: 0×"),
        ("--alpha 5 --f 0.5 --r 0.5", 1.6, False, "out of reach"),
        ("--alpha 2 --f 1 --r 0 --rho 0.5 --alpha-in 4 --f-in 0", 0.5, True, "input must fall"),
    ],
)
def test_edge_cases_get_sensible_answers(arguments, f_star, feasible, words):
    found = json.loads(run(f"{arguments} --format json").stdout)
    assert (found["f_star"], found["feasible"]) == (f_star, feasible)
    assert words in " ".join(run(arguments).stdout.split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--alpha 3 --f 74 --r 0.1", "For 74%, write 0.74"),
        ("--alpha 0 --f 0.5 --r 0.1", "--alpha is 0"),
        ("--alpha nan --f 0.5 --r 0.1", "--alpha is nan"),
        ("--alpha 3 --f 0.5 --r -1", "--r is -1"),
        ("--alpha 3 --f 0.5 --r inf", "--r is inf"),
        ("--alpha 3 --f 0.5", "Give all of"),
        ("--alpha 3 --f 0.5 --r 0.1 --q 2", "--q is 2"),
        ("--alpha 3 --f 0.5 --r 0.1 --rho 0.2", "--rho needs --alpha-in"),
    ],
)
def test_values_out_of_range_are_refused(arguments, words):
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr
