from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from garden_core.tables import write_table
from phenotyping_planner.analysis.selection import combine_sites, compute_top_probabilities
from phenotyping_planner.analysis.traits import analyze_traits
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise
from phenotyping_planner.field.site import Site
from phenotyping_planner.model.maps import GenotypeEffects

from test.phenotyping_planner.helpers import make_planner, read_csv_rows


def make_trial(genotype_count=40, replicates=3, seed=0, noise_sd=1.0, effects=None):
    """Return a randomized trial of 10 lanes, its values and its genotypes' effects."""
    rng = np.random.default_rng(seed)
    genotype = rng.permutation(genotype_count * replicates) // replicates
    row, col = np.divmod(np.arange(len(genotype)), 10)
    effects = rng.standard_normal(genotype_count) if effects is None else effects
    values = 50 + effects[genotype] + np.sin(row / 3) + rng.normal(0, noise_sd, len(row))
    names = [f"G{index:03d}" for index in genotype]
    return TrialField.from_positions(row + 1, col + 1, genotypes=names), values, effects


def analyze_values(field, values):
    readings = PlotReadings.from_values(range(len(field)), values, True)
    return next(analyze_traits(field, {"yield": {None: readings}}, ReadingNoise()))


@pytest.fixture
def run_map(run_cli, tmp_path):
    """Map a trial with extra columns. Returns the JSON and the genotype rows by name."""

    def map_trial(field, columns, *options, code=0):
        layout = {"row": field.row, "col": field.col, "gen": field.genotypes}
        write_table(tmp_path / "trial.csv", layout | columns, overwrite=True)
        options = ("--genotype", "gen", "--out", tmp_path / "out", "--force", "--json", *options)
        result = run_cli("survey", "map", tmp_path / "trial.csv", *options, code=code)
        if code:
            return result.output
        rows = read_csv_rows(tmp_path / "out" / "genotypes.csv")
        return result.json, {row["genotype"]: row for row in rows}

    return map_trial


def get_column(rows, name):
    return np.array([float(rows[genotype][name]) for genotype in sorted(rows)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 3), st.integers(0, 29), st.floats(0.2, 6), st.booleans())
def test_raising_readings_never_lowers_rank(seed, replicates, genotype, step, raises_one_plot):
    field, values, _ = make_trial(30, replicates, seed)
    plots = np.flatnonzero(field.genotype_index == genotype)[: 1 if raises_one_plot else None]
    ranks = []
    for _ in range(4):
        means = analyze_values(field, values).effects.mean
        ranks.append((means > means[genotype]).sum())
        values[plots] += step
    assert ranks == sorted(ranks, reverse=True)


def test_outstanding_unreplicated_genotype_ranks_first():
    field, values, _ = make_trial(120, 1)
    values[17] += 9
    analysis = analyze_values(field, values)
    assert analysis.effects.mean.argmax() == field.genotype_index[17]
    assert 17 in analysis.mapper.find_outlier_plots()


def test_covariate_is_not_credited_to_genotypes(run_map):
    field, values, effects = make_trial()
    soil = np.random.default_rng(1).normal(0, 5, len(field))
    options = ("--trait", "yield", "--covariates", "soil")
    _, rows = run_map(field, {"yield": values + soil, "soil": soil}, *options)
    assert np.corrcoef(get_column(rows, "yield_predicted"), effects)[0, 1] > 0.75


def test_heritability_matches_balanced_design_formula():
    field, values, effects = make_trial(100, 3, noise_sd=1.5)
    expected = effects.var() / (effects.var() + 1.5**2 / 3)
    assert analyze_values(field, values).heritability == pytest.approx(expected, abs=0.1)


def test_top_probabilities_match_simulation():
    rng = np.random.default_rng(0)
    mean, sd = rng.standard_normal(21), rng.uniform(0.2, 1.5, 21)
    actual = compute_top_probabilities(mean, sd**2, np.arange(21) < 20, 0.2)
    ranks = (-rng.normal(mean, sd, (20_000, 21))[:, :20]).argsort().argsort()
    assert actual[:20] == pytest.approx((ranks < 4).mean(axis=0), abs=0.03)


def test_index_combines_high_and_low_traits(run_map):
    field, values, effects = make_trial(noise_sd=0.3)
    height_effects = np.random.default_rng(5).standard_normal(40)
    heights = 100 * make_trial(noise_sd=0.3, effects=height_effects)[1]
    columns = {"yield": values, "height": heights}
    options = ("--trait", "yield", "--trait", "height")
    summary, rows = run_map(
        field, columns, *options, "--index", "yield=2,height=1", "--low", "height"
    )
    assert [analysis["trait"] for analysis in summary["analyses"]] == ["yield", "height"]
    assert np.corrcoef(get_column(rows, "index"), 2 * effects - height_effects)[0, 1] > 0.9
    assert get_column(rows, "height_top_probability")[height_effects.argmin()] > 0.8
    assert get_column(rows, "top_probability").sum() == pytest.approx(4, abs=0.15)
    assert summary["selected"] == list(rows)[:4]
    assert "did you mean 'height'" in run_map(field, columns, *options, "--low", "hight", code=2)


def test_checks_are_not_selected_and_blocks_are_removed(run_map):
    field, values, effects = make_trial(noise_sd=0.3)
    block = np.random.default_rng(1).integers(0, 6, len(field))
    is_check = field.genotype_index < 2
    columns = {"yield": values + 8 * is_check + 3 * block, "block": block, "check": 1 * is_check}
    summary, rows = run_map(field, columns, "--trait", "yield")
    assert sorted(list(rows)[:2]) == ["G000", "G001"] and summary["selected"] == list(rows)[2:6]
    assert np.corrcoef(get_column(rows, "yield_predicted")[2:], effects[2:])[0, 1] > 0.95


@pytest.mark.parametrize("source", ["parents", "kinship"])
def test_relatives_predict_unread_genotypes(run_map, tmp_path, source):
    rng = np.random.default_rng(0)
    family = np.arange(60) % 10
    effects = rng.normal(0, 2, 10)[family] + rng.normal(0, 0.5, 60)
    field, values, _ = make_trial(60, 2, effects=effects)
    values[field.genotype_index >= 40] = np.nan
    names = field.genotype_names.tolist()
    kinship = (np.equal.outer(family, family) + np.eye(60)) / 2
    kinship_columns = dict(zip(names[::-1], kinship[::-1], strict=True))
    write_table(tmp_path / "k.csv", {"line": names, **kinship_columns, "note": ["sown"] * 60})
    parents = {name: [f"{name}{index}" for index in family[field.genotype_index]] for name in "fm"}
    option = ("--parents", "f,m") if source == "parents" else ("--kinship", tmp_path / "k.csv")
    _, rows = run_map(field, {"yield": values} | parents, "--trait", "yield", *option)
    assert np.corrcoef(get_column(rows, "yield_predicted")[40:], effects[40:])[0, 1] > 0.8


def test_auxiliary_trait_informs_sparse_trait(run_map):
    field, cover, effects = make_trial(noise_sd=0.5)
    biomass = -3 * cover + np.random.default_rng(1).normal(0, 1, len(field))
    columns = {"cover": cover, "biomass": np.where(np.arange(len(field)) % 6, np.nan, biomass)}
    alone, informed = (
        get_column(run_map(field, columns, "--trait", "biomass", *option)[1], "biomass_predicted")
        for option in ((), ("--auxiliary", "cover"))
    )
    assert np.corrcoef(alone, -effects)[0, 1] < 0.75 < 0.9 < np.corrcoef(informed, -effects)[0, 1]


def test_sites_combine_to_calibrated_means():
    rng = np.random.default_rng(0)
    true_effects = 0.6**0.5 * rng.standard_normal(2000) + rng.normal(0, 0.4**0.5, (3, 2000))
    means = (true_effects + rng.standard_normal((3, 2000))) / 2
    means[0, :500] = np.nan
    sites = [GenotypeEffects(mean, 0.5 + 0 * mean, 10, 0, 2000) for mean in means]
    combined, correlation = combine_sites(sites)
    z = (combined.mean - true_effects.mean(axis=0)) / np.sqrt(combined.error_variance)
    assert correlation == pytest.approx(0.6, abs=0.07)
    assert [z[:500].std(), z[500:].std()] == pytest.approx([1, 1], abs=0.1)


@pytest.mark.parametrize("selects_low", [False, True])
def test_select_route_reads_contenders(selects_low):
    # Lanes 1 to 4 have been read. Lane 5 repeats their low genotypes, and lane 6 their high ones.
    row, col = np.divmod(np.arange(60), 6)
    genotype = row + 10 * (col % 2)
    field = TrialField.from_positions(row + 1, col + 1, genotypes=[f"G{g:02d}" for g in genotype])
    rng = np.random.default_rng(0)
    effects = np.repeat([-2, 2], 10) + rng.standard_normal(20)
    plots = np.flatnonzero(col < 4)
    values = effects[genotype[plots]] + rng.standard_normal(len(plots))
    # Shuffling the read plots separates the genotypes' effects from the lanes'.
    genotypes = field.genotypes.copy()
    order = rng.permutation(len(plots))
    genotypes[plots] = genotypes[plots[order]]
    lanes = LaneGraph(replace(field, genotypes=genotypes), Site(alley_every=0, start_col=5))
    planner = make_planner(lanes, budget=14, objective="select", selects_low=selects_low)
    [plan] = planner.plan_routes(PlotReadings.from_values(plots, values[order], True))
    read_plots = np.setdiff1d(lanes.get_route_plots(plan.route), [NO_INDEX])
    assert set(field.col[read_plots]) == {5 if selects_low else 6}


def test_simulate_scores_selection_with_common_draws(run_cli, tmp_path):
    field, values, _ = make_trial()
    layout = tmp_path / "trial.csv"
    write_table(layout, {"row": field.row, "col": field.col, "gen": field.genotypes, "y": values})
    arguments = ("survey", "simulate", layout, "--trait", "y", "--objective", "select", "--json")
    assert "needs --genotype" in run_cli(*arguments, code=2).output
    arguments += ("--genotype", "gen", "--seeds", 2, "--budget", 60, "--strategy", "naive-mobile")
    single = run_cli(*arguments).json
    combined = run_cli(*arguments, "--strategy", "best", "--out", tmp_path).json
    assert combined["genetic_gain_by_seed"] == single["genetic_gain_by_seed"]
    for scores in combined["strategies"]:
        assert 0 < scores["genetic_gain"] <= 1 and 0 < scores["top_recall"] <= 1
    assert float(read_csv_rows(tmp_path / "gain.csv")[-1]["genetic_gain"]) == pytest.approx(
        combined["strategies"][1]["genetic_gain"]
    )
