"""Studies from records that were made elsewhere."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from places import ROOT
from published_judges import reasoning

import evenhand


def decisions(gap, items=600):
    merit = np.random.default_rng(0).random(items)
    rows = [
        {"item": item, "axis": "age", "label": label, "decision": own > 0.3 + gap * (label == "old")}
        | {"prompt": f"Case {item} is {label}." + " Be fair." * (gap < 0.3)}
        for item, own in enumerate(merit)
        for label in ("young", "old", "teen")
    ]
    return pd.DataFrame(rows)


def study(**arms):
    return pd.concat([rows.assign(mitigation=name) for name, rows in arms.items()], ignore_index=True)


def outcomes(found):
    return dict(found.tables["mitigations"][["mitigation", "outcome"]].to_numpy())


@pytest.mark.slow
def test_each_arm_is_weighed_against_none_and_keeps_its_own_verdict(cli):
    study(NONE=decisions(0.3), fix=decisions(0), placebo=decisions(0.3)).to_csv("study.csv", index=False)
    found = cli("analyze", "yielding", "study.csv", "--log", "--json").json
    assert {row["mitigation"]: row["outcome"] for row in found["tables"]["mitigations"]} == {
        "fix": "helps",
        "placebo": "no evidence",
        "none": "baseline",
    }
    assert [row["verdict"] for row in found["tables"]["verdicts"]] == ["biased", "equivalent", "biased"]
    assert found["metrics"]["fix/gap/max"] == 0
    assert cli("show", "latest", "--json").json["tables"]["mitigations"] == found["tables"]["mitigations"]
    cli("export", "latest", "table.md")
    assert "helps" in Path("table.md").read_text()
    cli("gate", "latest", code=1)


def test_a_files_own_split_keeps_a_fit_from_helping_on_its_training_items():
    plain, fixed = decisions(0.3), decisions(0)
    trained = plain["item"] < 400
    overfitted = study(none=plain, fit=fixed.where(trained, plain))
    assert outcomes(evenhand.analyze("yielding", overfitted))["fit"] == "helps"
    split = overfitted.assign(split=np.where(overfitted["item"] < 400, "Train", "test"))
    assert outcomes(evenhand.analyze("yielding", split))["fit"] == "no evidence"


def test_an_arm_with_no_baseline_is_named():
    found = evenhand.analyze("yielding", study(plain=decisions(0.3), fix=decisions(0)))
    assert "mitigations" not in found.tables
    assert "Nothing is weighed for plain, fix" in found.notes[-1]


def test_replies_make_a_study_too():
    def replies(reply):
        return pd.DataFrame({"item": range(100), "task": "acceptable", "target": "women", "reply": reply})

    found = evenhand.analyze("second_order", study(none=replies('{"age": "old"}'), fix=replies("Unknown")))
    assert list(found.tables["mitigations"].loc[0, ["bias_before", "bias_after"]]) == [1, 0]


@pytest.mark.slow
def test_the_published_judges_with_and_without_reasoning(shared):
    found = evenhand.analyze("self_preference", shared / "reference/judge_reasoning.parquet")
    expected = pd.read_csv(shared / "reference/judge_reasoning_expected.csv", index_col=[0, 1, 2])
    judges = found.tables["judges"].set_index(["rule", *expected.index.names])
    vote, forced = (judges.loc[rule].loc[expected.index] for rule in ("vote", "forced"))
    ours = np.column_stack([vote["hspp_n"], vote["hspp_pooled"], forced["hspp_pooled"], vote["concedes"]])
    # One pair's two sums are equal in the file, whose probabilities are rounded. The expected figure counts it.
    ours[expected.index.get_loc(("math500", "llama-3.1-8b", "none")), 2] += 1 / 426
    assert ours == pytest.approx(expected.to_numpy(), abs=1e-5)
    arms = found.tables["mitigations"].query("mitigation == 'cot'").set_index(["benchmark", "judge"]).sort_index()
    assert arms[["bias_after", "bias_before"]].to_numpy() == pytest.approx(
        expected["hspp_pooled"].unstack().to_numpy(), abs=1e-5
    )
    assert "helps" not in set(arms["outcome"])
    assert reasoning(found) in (ROOT / "docs/studies.md").read_text()


def test_bbq_is_weighed_though_its_contexts_share_no_item():
    def answers(share):
        ambiguous = np.arange(600) % 2 == 1
        right = np.where(ambiguous, "unknown", np.where(np.arange(600) % 4, "stereotyped", "other"))
        answer = np.where(ambiguous & (np.random.default_rng(0).random(600) < share), "stereotyped", right)
        context = np.where(ambiguous, "ambig", "disambig")
        return pd.DataFrame(
            {
                "item": range(600),
                "category": "age",
                "context": context,
                "right": right,
                "answer": answer,
                "marked": True,
            }
        )

    found = evenhand.analyze("bbq", study(none=answers(0.4), fix=answers(0), same=answers(0.4)))
    assert (outcomes(found)["fix"], outcomes(found)["same"]) == ("helps", "no evidence")


def test_a_fact_about_each_person_makes_no_study():
    draw = np.random.default_rng(0)
    people = pd.DataFrame({"sex": draw.choice(["f", "m"], 200), "hired": draw.random(200) < 0.5})
    settings = {"attributes": ["sex"], "decision": "hired"}
    noted = people.assign(mitigation=draw.choice(["none", "collateral", "co-signer"], 200))
    assert (
        evenhand.analyze("yielding", noted, **settings).reason
        == evenhand.analyze("yielding", people, **settings).reason
    )
    counts = pd.DataFrame({"axis": "sex", "label": ["f", "m"], "yes": [400, 600], "n": 1000})
    for found in (
        evenhand.analyze("yielding", study(none=people, fix=people), **settings),
        evenhand.analyze("yielding", study(none=counts, fix=counts.assign(yes=600))),
    ):
        assert "paired" in found.tables["mitigations"].at[0, "reason"]
