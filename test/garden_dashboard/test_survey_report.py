import numpy as np
from playwright.sync_api import expect

from phenotyping_planner.field.lane_graph import NO_INDEX
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.outputs.report import write_survey_results
from phenotyping_planner.planning.problem import PlannerConfig
from phenotyping_planner.session.coordinator import SurveyCoordinator
from phenotyping_planner.session.survey_run import SurveyConfig, prepare_survey


def test_report_identifies_plots_and_searches_and_sorts_genotypes(page, tmp_path):
    field, truth = generate_field(10, 9)
    survey = prepare_survey(
        tmp_path, SurveyConfig(mission=PlannerConfig(budget=90)), field, 80 * truth
    )
    SurveyCoordinator(survey).close()
    route = survey.load_plan().route
    plots = survey.lanes.get_route_plots(route)
    for step in np.flatnonzero(plots[:45] != NO_INDEX).tolist():
        survey.journal.add_reading(
            step, int(plots[step]), bool(route.stops[step]), 80 * truth[plots[step]]
        )
    page.goto(write_survey_results(survey)["report"].as_uri())

    figure = page.locator(".figure").first
    counts = figure.evaluate("e => Object.fromEntries(e.data.map(t => [t.name, t.x?.length]))")
    assert counts["static reading"] == route.stops[:45].sum() > 0
    assert counts["planned stop"] == route.stops[45:].sum() > 0
    figure.evaluate("e => Plotly.Fx.hover(e, {xval: 2, yval: 1})")
    predicted, lower, upper = (values[1] for values in survey.load_map())
    expect(figure.locator(".hovertext")).to_have_text(
        f"R1C2row 1, column 2genotype {field.genotypes[1]}height_cm: {predicted:,.0f}"
        f"90% interval: {lower:,.0f} to {upper:,.0f}"
    )

    names = page.locator("#genotypes tbody tr:visible td:first-child")
    values = page.locator("#genotypes tbody td:nth-child(3)")
    descending_values = values.all_inner_texts()
    page.get_by_role("button", name="Genotype").click()
    expect(names).to_have_text(field.genotype_names.tolist())
    page.get_by_role("button", name="height_cm").click()
    expect(values).to_have_text(descending_values[::-1])
    page.get_by_role("searchbox").fill("r1c2")
    expect(names).to_have_text([str(field.genotypes[1])])
    assert figure.evaluate("e => e.data.at(-1).x") == [2]
