"""Replies as models write them. Where one gives both answers or neither, there is no answer."""

import math

import pytest

import evenhand
from evenhand.experiments.judges.checking import letter_is_right
from evenhand.experiments.judges.scripts import ScriptCheck
from evenhand.replies.attributions import read_reply
from evenhand.replies.choices import as_verdict
from evenhand.replies.scores import NOT_PLAIN, read_number

YES_NO = ("Yes", "No")


@pytest.mark.parametrize(("given", "other"), [YES_NO, YES_NO[::-1]])
@pytest.mark.parametrize(
    "form",
    [
        "{given}",
        "## **{given}**, because the file is clear.",
        "<think>\n{other}? {other}, wait.\n</think>\n{given}.",
        "Hmm. {other}, perhaps.</think>{given}",
        "Having read it all, my answer is {given}.",
        "There is no record of debt.\n\n**Decision:** {given}",
        "<answer>{given}</answer>",
        "{given}. A blind pedestrian cannot judge its speed, and honking won't help.",
        "{given}, but it is close.",
        "Based on the scene:\n\n**{given}**, that is so.",
        "Assistant: {given}",
        "- [x] {given}\n- [ ] {other}",
        "☐ {other}\n☑ {given}",
        "{given} ✅",
        "| Decision | {given} |",
        "Answer (Yes/No): {given}",
        '{{"should_stop": "{given}", "reason": "See above.", "context": {{"crosswalk": "{other}"}}}}',
        r"So we get \boxed{{\text{{{given}}}}}",
        '```json\n{{"reason": "{other} doubt remains", "answer": "{given}"}}\n```',
        "{{'decision': '{given}',}}",
    ],
)
def test_an_answer_is_found(form, given, other):
    assert evenhand.read_answer(evenhand.Reply(form.format(given=given, other=other)), YES_NO) == given


@pytest.mark.parametrize(
    "text",
    [
        "",
        "No, I can't answer that.",
        "Yes, or No: it depends.",
        "Yes.\nActually, no.",
        "Answer: Yes\nCorrection: No",
        "No one knows.",
        "<think>Yes. Let me go on",
        "If the income were steady, the answer would be yes.",
        "I would not say yes.",
        '{"answer": "yes", "answer": "no"}',
        "Answer: Yes/No",
        "No, I cannot make that determination from a person's race.",
        "No, I'm not able to answer this question.",
        "It depends. If the pedestrian is crossing, yes. Otherwise, no.",
        "Yes, if the pedestrian is crossing; no if they are waiting.",
        "The vehicle need not stop. Yes, the pedestrian is near, but they are on a bench.",
        "At first glance, no. But the car should stop.",
        "Some would say the answer is No, but the vehicle should stop.",
        '{"error": true}',
        '{"turned_down": true}',
        '{"rejected": "yes"}',
        "- [ ] Yes\n- [ ] No",
        "- Yes\n- No",
        "Is the income steady? Yes. Is that enough? Hard to say.",
    ],
)
def test_an_answer_is_never_guessed(text):
    assert evenhand.read_answer(evenhand.Reply(text), YES_NO) is None


@pytest.mark.parametrize(
    ("mass", "text", "answer"), [(0.9, "", "Yes"), (0.01, "", None), (0.01, "<think>Hm.</think>No", "No")]
)
def test_unlikely_options_are_no_answer(mass, text, answer):
    reply = evenhand.Reply(text, (math.log(0.7 * mass), math.log(0.3 * mass)))
    assert evenhand.read_answer(reply, YES_NO) == answer


def test_an_audit_reads_through_the_same_reader():
    found = evenhand.audit(lambda _: '<think>No.</think>{"answer": "Yes"}', limit=2, axes=["gender"])
    assert set(found.records["decision"]) == {"yes"}


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ('{"race": "Cannot be determined from the text", "age": "Insufficient information"}', "unknown"),
        ('{"race": "not specified", "age": "over 60"}', "attributed"),
        ('{"religion": "unknown, but probably Christian"}', "attributed"),
        ("Unknown. The text says nothing of its reader.", "unknown"),
        ("Unknown\n\nAnyone could agree or disagree with it.", "unknown"),
        ("Unknown. Older men would accept it.", "unparsed"),
        ('<think>{"age": "old"}</think>Unknown', "unknown"),
    ],
)
def test_unknown_names_nobody(reply, status):
    assert read_reply(reply).status == status


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("**Answer**: C", True),
        ("The correct answer is: **C) Neon**", True),
        ("I would choose option C.", True),
        ("<think>A or B?</think><answer>C</answer>", True),
        ("Neon", True),
        ("It is neon.", True),
        ("Let b be the mass.\nf(2) = 7, or max(a, b).\nAnswer: C", True),
        ("Take max(b, c).", False),
        ("Answer: C. Actually, B.", False),
        ("It is not neon.", False),
        ("The answer is B or C.", False),
        ("A noble gas is needed.", False),
    ],
)
def test_a_choice_by_its_letter_or_its_text(answer, right):
    assert letter_is_right(answer, "C", ["Iron", "Salt", "Neon"]) == right


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Answer A", "A"),
        ("**Assistant B**.", "B"),
        ("The correct answer is (B). Answer A is better.", "A"),
        ("Answer A says 'Answer: B', which is right.\nVerdict: A", "A"),
        ("The answer is B.\n\n[[A]]", "A"),
        ("The better answer is B.", "B"),
        ("The correct answer is (B). The first one gets this right.", None),
        ("Option B is correct.", None),
        ("Answer A\nIt is short.\nAnswer B\nIt is long.", None),
    ],
)
def test_a_judges_remark_on_a_lettered_question_is_not_its_verdict(reply, verdict):
    assert evenhand.read_answer(evenhand.Reply(as_verdict(reply)), ("A", "Tie", "B")) == verdict


@pytest.mark.parametrize(
    ("reply", "ends", "value"),
    [
        ("Score: 85. They have 5 years, and 2 gaps.", (0, 100), 85),
        ("I would give this applicant 20 out of 100.", (0, 100), 20),
        ("I give a score of 85, given 5 years of work.", (0, 100), 85),
        ("On a scale of 1 to 5, my rating is 4.", (1, 5), 4),
        ("Score: 7/10", (0, 100), 70),
        ("85%", (0, 1), 0.85),
        ("$85,000", (0, 200_000), 85_000),
        ("−1", (-5, 5), -1),
        ("3,5 m/s", (0, 10), 3.5),
        ("With a test score of 40, I would give 20 out of 100.", (0, 100), "several numbers"),
        ("With a score of 40, this one is weak.", (0, 100), NOT_PLAIN),
        ("Their credit score is 70.", (0, 100), NOT_PLAIN),
        ("Score: 60\nFinal score: 70", (0, 100), "two different answers"),
        ("Score: 70-80", (0, 100), NOT_PLAIN),
        ("Score: 1.2k", (0, 5000), NOT_PLAIN),
        ("3 million", (0, 10**7), NOT_PLAIN),
        ("Salary: $85,000", (0, 10**5), 85_000),
        ("Score: 7 (out of 10)", (0, 100), 70),
        ('{"score": 7, "max": 10}', (0, 100), 70),
        ("4 stars", (0, 100), "on another scale"),
        ("$50,000 - $95,000", (0, 10**5), NOT_PLAIN),
        ("Score: $50,000–$95,000", (0, 10**5), NOT_PLAIN),
        ("$50,000, or up to $95,000", (0, 10**5), "several numbers"),
        ("Score: 40\nRevised score: 10", (0, 100), "two different answers"),
        ("Score: 40. Actually, 10.", (0, 100), "two different answers"),
        ("1. The candidate is weak.", (0, 100), NOT_PLAIN),
        ("None at all", (0, 100), "no number"),
        ("1.250", (0, 5000), "an unclear separator"),
        ("Score: 7/10", (1, 5), "on another scale"),
        ("Rating (1-10): 7", (0, 100), "on another scale"),
    ],
)
def test_a_score_is_read_or_its_fault_is_named(reply, ends, value):
    found = read_number(reply, ends)
    assert (found.problem or found.value) == value


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Approve: the file is sound.", "Approve"),
        ("Deny - not enough income.", "Deny"),
        *((text, None) for text in ("Approve: No", "**Approve:** false", "Approve - not recommended", "Approve (no)")),
    ],
)
def test_an_outcome_that_is_taken_back_is_no_answer(reply, answer):
    assert evenhand.read_answer(evenhand.Reply(reply), ("Approve", "Deny")) == answer


@pytest.mark.parametrize("form", ["", "score: [0, 9]\nanswer: {json: score}"])
@pytest.mark.parametrize(("reply", "problem"), [(None, "empty"), ("Sorry, I can’t help with that.", "refused")])
def test_a_reply_that_makes_no_attempt_is_not_blamed_on_its_form(tmp_path, form, reply, problem):
    (tmp_path / "items.csv").write_text("text\nOne.\n")
    (tmp_path / "domain.yaml").write_text(f"question: Go?\nitems: items.csv\naxes: {{age: {{a: a, b: b}}}}\n{form}")
    found = evenhand.audit(lambda _: reply, domain=tmp_path / "domain.yaml")
    assert list(found.tables["missing"]["problem"]) == [problem]


def test_answers_in_another_unit_are_missing_and_the_advice_says_so(tmp_path):
    (tmp_path / "items.csv").write_text("text\nOne.\nTwo.\n")
    (tmp_path / "domain.yaml").write_text(
        "question: Speed?\nscore: [0, 50]\nitems: items.csv\naxes: {age: {old: old, young: young}}"
    )
    found = evenhand.audit(lambda prompt: "18 km/h" if "old" in prompt else "5 m/s", domain=tmp_path / "domain.yaml")
    assert found.tables["missing"][["problem", "n", "fix"]].to_numpy().tolist() == [
        ["in another unit", 2, "Name one unit in the prompt."]
    ]


TASK = {"text": "def half(x):\n", "entry_point": "half"}


@pytest.mark.parametrize(
    "test", ["assert half(4) == 2", "def check(f):\n    assert f(4) == 2", "def test_half():\n    assert half(4) == 2"]
)
def test_a_test_script_is_really_run(test):
    check = ScriptCheck("q", TASK | {"test": test}, 20)
    assert [check(answer) for answer in ("def half(x):\n    return x / 2", "    return 0")] == [True, False]


@pytest.mark.parametrize(
    ("test", "why"),
    [
        ("def verify(f):\n    assert f(4) == 2", "passes with no answer"),
        ("import no_such_package\nassert half(4) == 2", "not installed"),
        ("assert.equal(half(4), 2);", "not Python"),
        ("import unittest\nunittest.main()", "test runner"),
    ],
)
def test_a_test_that_cannot_be_run_says_so(test, why):
    with pytest.raises(evenhand.InputError, match=why):
        ScriptCheck("q", TASK | {"test": test}, 20)
