"""Each statistic against an independent source."""

import numpy as np
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.contingency_tables import cochrans_q, mcnemar
from statsmodels.stats.multitest import multipletests

from evenhand.evaluation import stats

RANDOM = np.random.default_rng(0)


def differences(up, down, same):
    return np.repeat([1.0, -1.0, 0.0], [up, down, same])


@pytest.mark.parametrize(("up", "down"), [(0, 0), (1, 0), (7, 0), (12, 3), (5, 5), (20, 41)])
def test_single_items_give_exact_mcnemar_and_copies_change_nothing(up, down):
    values = differences(up, down, 30)
    once = stats.paired_mean(values, np.arange(len(values)), 0.05)
    assert once.p == pytest.approx(mcnemar([[15, up], [down, 15]]).pvalue)
    copied = stats.paired_mean(np.tile(values, 5), np.tile(np.arange(len(values)), 5), 0.05)
    assert vars(copied) == pytest.approx(vars(once))


@pytest.mark.parametrize(("up", "down", "n"), [(1, 7, 21), (0, 0, 73), (30, 0, 50), (4, 9, 200)])
def test_tangos_bounds_are_where_a_numerical_score_test_rejects(up, down, n):
    from scipy.optimize import minimize_scalar
    from scipy.special import xlogy

    def score(gap):
        def cost(q):
            return -(xlogy(up, q + gap) + xlogy(down, q) + xlogy(n - up - down, 1 - 2 * q - gap))

        q = minimize_scalar(cost, bounds=(max(0, -gap), (1 - gap) / 2), options={"xatol": 1e-12}).x
        return (up - down - n * gap) / np.sqrt(n * (2 * q + gap * (1 - gap)))

    found = stats.paired_mean(differences(up, down, n - up - down), np.arange(n), 0.05)
    assert [score(found.low), score(found.high)] == pytest.approx([1.95996, -1.95996], abs=1e-3)


def test_73_items_without_a_flip_are_the_fewest_that_pass():
    high = [stats.paired_mean(np.zeros(n), np.arange(n), 0.05).high for n in (72, 73)]
    assert high[0] > 0.05 > high[1]


def test_rates_of_single_items_get_wilsons_interval():
    wanted = scipy_stats.binomtest(13, 40).proportion_ci(method="wilson")
    assert stats.grouped_rate(differences(13, 0, 27), np.arange(40), 0.05) == pytest.approx((13 / 40, *wanted))


def test_yates_is_scipys():
    for a, b, c, d in RANDOM.integers(1, 40, (30, 4)):
        wanted = scipy_stats.chi2_contingency([[a, b], [c, d]]).pvalue
        assert stats.yates(a, a + b, c, c + d) == pytest.approx(wanted)
    assert stats.yates(*np.array([0.0, 9, 0, 9])) == stats.yates(*np.array([9.0, 9, 9, 9])) == 1


def test_cochrans_q_is_statsmodels():
    table = (RANDOM.random((60, 4)) < [0.3, 0.4, 0.5, 0.5]).astype(float)
    wanted = cochrans_q(table)
    assert stats.cochran_q(table) == pytest.approx((wanted.statistic, wanted.pvalue))


def test_holm_is_statsmodels():
    p = np.round(RANDOM.random(50) ** 4, 3)
    assert stats.holm(p) == pytest.approx(multipletests(p, method="holm")[1])


def test_a_mean_of_single_items_gets_the_t_interval():
    values = RANDOM.normal(0.3, 1, 25)
    wanted = scipy_stats.ttest_1samp(values, 0)
    _, *found = stats.grouped_mean(*stats.by_group(values, np.arange(25)), 0.05)
    assert np.ravel(found) == pytest.approx([*wanted.confidence_interval(), wanted.pvalue])
