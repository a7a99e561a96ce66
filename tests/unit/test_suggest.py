import pytest

import kdrift_nb as kd

IMAGE = ("deployment.apps/shop/web", 'spec.template.spec.containers[name="web"].image')


def test_accepting_everything_passes_the_gate(demo):
    assert demo.snapshot.audit(demo.suggest_rules()).status == "in-sync"


def test_accepting_does_not_change_what_applying_would_do(demo):
    assert demo.snapshot.audit(demo.suggest_rules()).resources["action"].equals(demo.resources["action"])


ROW_FORMS = {
    "frame": lambda drift: drift.loc[[IMAGE]],
    "index": lambda drift: drift.loc[[IMAGE]].index,
    "columns": lambda drift: drift.loc[[IMAGE]].reset_index(),
    "one row": lambda drift: drift.loc[[IMAGE]].iloc[0],
    "one key": lambda drift: IMAGE,
    "mask": lambda drift: drift["live"].eq("shop/web:2.4.1-hotfix").fillna(False),
}


@pytest.mark.parametrize("form", ROW_FORMS)
def test_rows_may_be_given_in_several_forms(demo, form):
    assert demo.suggest_rules(ROW_FORMS[form](demo.drift)) == demo.suggest_rules([IMAGE])


def test_rows_that_lost_their_resource_are_refused(demo):
    with pytest.raises(kd.KdriftError, match="both levels"):
        demo.suggest_rules(demo.drift.loc[IMAGE[0]])
