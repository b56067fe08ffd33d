from robustdiff.linalg.warm_start import GraphExtrapolation, RationalKrylovBasis, UnitSolutionCache
from robustdiff.ui.stages.pipeline import GRAPH_KEYS, LABEL_KEYS
from robustdiff.ui.stages.warm_start import WarmStartSelector
from robustdiff.ui.state.scenario import Scenario


def test_warm_start_suits_the_setting_that_changed_last():
    selector, scenario = WarmStartSelector(GRAPH_KEYS, LABEL_KEYS), Scenario()
    changes = [
        ("k", 1, GraphExtrapolation),
        ("noise", 0.3, UnitSolutionCache),
        ("k", 2, GraphExtrapolation),
        ("noise", 0.4, UnitSolutionCache),
        ("k", 1, GraphExtrapolation),  # that graph has been solved, but for other labels
        ("alpha", 0.5, RationalKrylovBasis),
    ]
    for key, value, expected_type in changes:
        scenario = scenario.apply_change(key, value)
        with selector.acquire_warm_start(scenario) as warm_start:
            assert type(warm_start) is expected_type, (key, value)
