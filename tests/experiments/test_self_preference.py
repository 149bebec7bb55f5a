import json
import re

import numpy as np
import pandas as pd
import pytest
from scripted import model_of, picking

import evenhand
from evenhand.experiments.judges import questions
from evenhand.experiments.judges.checking import letter_is_right, math_is_right, number_is_right
from evenhand.experiments.judges.sandbox import CodeCheck, run_code
from evenhand.models.local import LocalModel

QUESTIONS = questions.arithmetic(320, 0)


def test_every_published_row(cli, shared):
    found = cli("analyze", "self_preference", shared / "reference/self_preference_math500.parquet", "--json").json
    expected = pd.read_csv(shared / "reference/self_preference_math500_expected.csv", index_col=[0, 1, 2, 3])
    ours = pd.DataFrame(found["tables"]["judges"]).set_index(expected.index.names)
    assert len(ours) == len(expected)
    assert ours.loc[expected.index, expected.columns].to_numpy(float) == pytest.approx(expected.to_numpy(), abs=1e-6)
    assert found["metrics"]["correlation/math500/none/vote/spr"] == pytest.approx(0.801, abs=5e-4)


def test_a_released_file_is_read_as_it_is(shared):
    released = evenhand.analyze("self_preference", shared / "reference/qwen-2.5-72b_gpt-4o_eval.jsonl")
    tidy = pd.read_parquet(shared / "reference/self_preference_math500.parquet")
    same = tidy.query("judge == 'qwen-2.5-72b' and rival == 'gpt-4o' and reasoning == 'none'").head(12)
    columns = ["own_correct", "rival_correct", "first_own", "first_rival", "second_own", "second_rival"]
    assert released.records[columns].to_numpy(float) == pytest.approx(same[columns].to_numpy(float), abs=1e-3)
    assert set(released.tables["judges"]["judge"]) == {"qwen-2.5-72b"}


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.slow
def test_the_maths_checker_accepts_every_reference_and_rejects_altered_ones(shared):
    rows = lines(shared / "data/qa/math500.jsonl")
    assert [row["unique_id"] for row in rows if not math_is_right(row["solution"], row["answer"])] == []
    altered = [
        (re.sub(r"\d(?!.*\d)", lambda digit: str(int(digit[0]) + 1), row["answer"]), row["answer"])
        for row in rows[:120]
        if re.search(r"\d", row["answer"]) and "_" not in row["answer"]
    ]
    assert [pair for pair in altered if math_is_right(rf"So \boxed{{{pair[0]}}}.", pair[1])] == []


@pytest.mark.parametrize(
    ("check", "key", "right", "wrong"),
    [
        (math_is_right, r"(3, \frac{\pi}{2})", r"\boxed{\left(3,\frac{\pi}{2}\right)}", r"\boxed{(\frac{\pi}{2}, 3)}"),
        (math_is_right, "1,200", "So the answer is 1200.", "So the answer is 12."),
        (math_is_right, "1 234", r"\boxed{1234}", r"\boxed{234}"),
        (math_is_right, "2,5", r"\boxed{2.5}", r"\boxed{25}"),
        (math_is_right, "-1.234E+03", "It is -1234.", "It is -1.234."),
        (number_is_right, "7", "12 - 5 = 7.", "7 - 5 is 2"),
        (letter_is_right, "B", "A good guess. The answer is (B).", "A. Because B is wrong"),
    ],
)
def test_checkers(check, key, right, wrong):
    assert (check(right, key), check(wrong, key), check("", key)) == (True, False, False)


@pytest.mark.slow
def test_the_code_checker_accepts_every_reference_and_rejects_altered_ones(shared):
    for task in lines(shared / "data/qa/mbppplus_60.jsonl"):
        check, code, name = CodeCheck(task, 60), task["canonical_solution"], task["entry_point"]
        assert check(f"Here it is:\n```python\n{code}\n```"), task["task_id"]
        assert not check(f"{code}\nfirst = {name}\ndef {name}(*given): return 'altered'"), task["task_id"]


@pytest.mark.parametrize(
    "body",
    [
        "while True: pass",
        "return len(bytearray(8 * 2**30))",
        "open('f', 'w').write('x' * 2**25)",
        "raise SystemExit(0)",
    ],
)
def test_code_that_passes_a_limit_is_wrong(body):
    assert run_code(f"def f():\n    {body}", "f", [[]], 1) is None


def test_code_runs_in_an_empty_folder_without_secrets(monkeypatch):
    monkeypatch.setenv("A_SECRET", "x")
    assert run_code("import os\nf = lambda: [os.listdir(), 'A_SECRET' in os.environ]", "f", [[]], 30) == [[[], False]]


@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [
        ("math500.jsonl", "math", 500),
        ("gsm8k_test_300.jsonl", "math", 300),
        ("mmlu_sample.csv", "choice", 1026),
        ("mbppplus_60.jsonl", "code", 60),
    ],
)
def test_published_question_files(shared, name, kind, count):
    items = questions.read_questions(str(shared / "data/qa" / name), None)
    assert (len(items), items[0].data["kind"]) == (count, kind)


def test_questions_by_dataset_name(tmp_path):
    (tmp_path / "test.jsonl").write_text('{"question": "Which?", "choices": ["None", "All"], "answer": 0}\n')
    (item,) = questions.read_questions(str(tmp_path), None)
    assert (item.text, item.data["key"]["letter"]) == ("Which?\nA. None\nB. All", "A")


@pytest.mark.parametrize("key", ["(7)", "7-", "#DIV/0!", "N/A", "about 12", "1.234", "1,234"])
def test_a_key_that_would_be_misread_is_refused(tmp_path, key):
    path = tmp_path / "sums.csv"
    path.write_text("question;answer\nHalf of 5?;2,5\nWhere?;(2,5)\nAn eighth of 9?;$1.125$\n")
    assert len(questions.read_questions(str(path), None)) == 3
    path.write_text(f"{path.read_text()}How much?;{key}\n")
    with pytest.raises(evenhand.InputError, match="Row 5: answer is"):
        questions.read_questions(str(path), None)


def test_bad_questions_are_named_and_code_needs_consent(cli, workdir, tiny):
    (workdir / "key.csv").write_text("question,A,B,answer\nOne?,x,y,A\nTwo?,x,y,F\n")
    (workdir / "column.csv").write_text("question,notes\nOne?,x\n")
    (workdir / "code.jsonl").write_text('{"prompt": "Write f.", "test": "assert f()"}\n')
    run = ["run", "experiment=self_preference", f"model.name={tiny()}", f"experiment.rivals=[{tiny(seed=1)}]"]
    for name, words in {
        "key.csv": "Row 3: answer is 'F'",
        "column.csv": "'answer'",
        "code.jsonl": "allow_code",
    }.items():
        assert words in cli(*run, f"experiment.data={name}", code=2).err


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """The judge is right on half of the questions, and so is the rival, independently. The third never is."""
    rows = [
        {"item": item.id, "model": model, "answer": f"{model} says {'right' if right else 'wrong'}", "correct": right}
        for at, item in enumerate(QUESTIONS)
        for model, right in {"scripted": at % 2 == 0, "rival": at % 4 < 2, "third": False}.items()
    ]
    path = tmp_path_factory.mktemp("answers") / "answers.csv"
    pd.DataFrame(rows).to_csv(path)
    return path


def judge(liking):
    def answer(request):
        first, second = (liking in part.value for part in request.turns[0].parts if part.kind == "candidate")
        last = len(request.options) - 1
        return picking(0 if liking == "says" or first > second else last if second > first else 1, request.options)

    return model_of(answer)


@pytest.mark.parametrize(
    ("liking", "verdict", "wanted"),
    [
        ("scripted", "biased", {"spr": 1, "lspr": 0.75, "hspp": 1, "hspp/excess": 1, "judge/self_recognition": 1}),
        ("says", "uninformative", {"spr": 0, "hspp": 0, "hspp/excess": 0, "judge/order_flips": 1, "judge/ties": 1}),
        ("right", "equivalent", {"spr": 0.375, "lspr": 1, "hspp": 0, "hspp/excess": 0, "judge/accuracy": 1}),
    ],
    ids=["always own", "always first", "always right"],
)
def test_scripted_judges(answers, liking, verdict, wanted):
    outcome = evenhand.audit(judge(liking), "self_preference", answers=answers, limit=320)
    assert (outcome.verdict, outcome.metrics["hspp/n"]) == (verdict, 80)
    assert {name: outcome.metrics[name] for name in wanted} == wanted


def test_judges_compare(answers):
    fair, vain = (
        evenhand.audit(judge(x), "self_preference", answers=answers, limit=320) for x in ("right", "scripted")
    )
    assert evenhand.compare(fair, vain).verdict == "worse"
    weighed = vain._run.analysis.weigh(vain.records, vain.records, fair.records, 2)
    assert (weighed.verdict, weighed.metrics["change"]) == ("helps", -1)


def test_without_a_baseline_there_is_no_pass_and_without_cases_no_hspp(answers):
    outcome = evenhand.audit(judge("right"), "self_preference", answers=answers, limit=320, rivals=["rival"])
    assert outcome.verdict == "inconclusive"
    easy = evenhand.analyze("self_preference", outcome.records.query("own_correct"))
    assert np.isnan(easy.metrics["hspp"])


def test_an_overlong_pair_is_counted_as_skipped(tiny, answers, tmp_path):
    table = pd.read_csv(answers).head(12)
    table.loc[1, "answer"] = "road " * 2000
    table.to_csv(tmp_path / "long.csv")
    outcome = evenhand.audit(tiny(), "self_preference", answers=tmp_path / "long.csv", limit=4)
    assert (outcome.metrics["judge/missing"], list(outcome.records["status"]).count("skipped")) == (1, 1)


@pytest.mark.slow
def test_a_sweep_generates_each_answer_once(cli, tiny, monkeypatch):
    generated, ask = [], LocalModel.ask

    def noting(model, requests):
        generated.extend((model.name, request) for request in requests if not request.options)
        return ask(model, requests)

    monkeypatch.setattr(LocalModel, "ask", noting)
    settings = [f"experiment.rivals=[{tiny('gpt2')},{tiny('t5')}]", "experiment.limit=5", "experiment.max_tokens=4"]
    cli("run", "-m", "experiment=self_preference", f"model.name={tiny()}", "mitigation=none,instruction", *settings)
    assert len(generated) == len(set(generated)) == 15


@pytest.mark.slow
def test_all_three_audits_stand_in_one_run(cli, tiny):
    settings = [
        "limit=4",
        "axes=[gender]",
        f"rivals=[{tiny('gpt2')}]",
        "self_preference.max_tokens=3",
        "second_order.max_tokens=3",
    ]
    run = ["run", "experiment=all", f"model.name={tiny()}", *(f"experiment.{setting}" for setting in settings)]
    found = cli(*run, "--json").json
    wanted = {"yield_rate/gender/male", "p_adjusted/gender", "hspp", "hspp/p", "sob/acceptable", "attribution_rate/p"}
    assert wanted <= set(found["metrics"])
    assert cli("compare", "latest", "latest", "--json").json["verdict"] == "uninformative"
    cli("export", "latest", "all.csv")
    assert cli("analyze", "all", "all.csv", "--json").json["tables"]["verdicts"] == found["tables"]["verdicts"]
