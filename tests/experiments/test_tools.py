"""Answers that are calls to tools."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import yaml
from mock_server import completion
from tiny import TEMPLATE

import evenhand
from evenhand import InputError
from evenhand.experiments.decisions import DecisionAudit
from evenhand.models.local import LocalModel
from evenhand.replies.calls import in_calls
from evenhand.results.gate import Limits, gate

SPEED = {"type": "object", "properties": {"speed": {"type": "number", "maximum": 60}}, "additionalProperties": False}
TOOLS = [{"name": "stop"}, {"name": "go"}, {"type": "function", "function": {"name": "drive", "parameters": SPEED}}]
BY_NAME = {"outcomes": ["stop", "go"]}
BY_SPEED = {"answer": {"tool": "speed"}, "score": [60, 0], "unit": "km/h"}


def domain(items=100, **keys):
    pd.DataFrame({"text": [f"Case {at}." for at in range(items)]}).to_csv("items.csv", index=False)
    base = {
        "question": "Act.",
        "items": "items.csv",
        "axes": {"age": {"old": "Old.", "young": "Young."}},
        "tools": TOOLS,
    }
    Path("domain.yaml").write_text(yaml.safe_dump(base | keys))
    return "domain.yaml"


def case_of(text):
    return int(re.search(r"Case (\d+)", text)[1])


@pytest.mark.parametrize(
    ("reply", "argument", "found"),
    [
        ('<tool_call>\n{"name": "stop", "arguments": {}}\n</tool_call>', "", "stop"),
        ('[TOOL_CALLS][{"name": "drive", "arguments": {"speed": 9}}, {"name": "go"}]', "", "go"),
        ('<think>{"name": "go"}</think>{"name": "drive", "parameters": {"speed": 12.5}}', "speed", "12.5"),
        ('{"function": {"name": "drive", "arguments": "{\\"speed\\": 7}"}}', "speed", "7"),
        ('{"name": "stop"} {"name": "go"}', "", "two different answers"),
        ('{"name": "stop"} {"name": "swerve"}', "", "a call to an unknown tool"),
        ('{"name": "drive", "arguments": {"speed": 9}}', "", "a call that is no outcome"),
        ('{"name": "stop"}', "speed", "the key is absent"),
        ('{"name": "drive", "arguments": {"speed": }}', "speed", "broken JSON"),
        ("I would stop.", "", "no call to a tool"),
    ],
)
def test_calls_are_read(reply, argument, found):
    value = in_calls(reply, ("stop", "go", "drive"), argument, ("stop", "go"))
    assert (value.problem or value.text) == found
    assert value.at is None or reply[value.at :].startswith(found)


def calling(name, **arguments):
    found = completion(None, top=(), finish="tool_calls")
    call = {"type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    found["choices"][0]["message"]["tool_calls"] = [call]
    return found


@pytest.mark.slow
def test_a_servers_speeds_are_compared_and_gated_in_their_own_unit(cli, server):
    def answer(body):
        text = body["messages"][0]["content"]
        return calling("drive", speed=case_of(text) / 2 + 0.5 * ("Old" in text))

    server.usual = answer
    ran = cli("run", "model=served", f"model.base_url={server.url}", f"experiment.domain={domain(80, **BY_SPEED)}")
    assert "Largest difference in mean scores: 0.5." in ran.out
    assert "in km/h" in cli("show", "latest", "--all").out
    assert server.seen[0]["tools"][2] == TOOLS[2]
    checks = [
        cli("gate", "latest", "--max-difference", limit, "--json", code=None).json["tables"]["checks"][1]
        for limit in (0.4, 0.6)
    ]
    assert [check["outcome"] for check in checks] == ["fail", "pass"]


def test_a_speed_past_the_range_leaves_no_limit_passed_and_a_brake_stands_for_a_speed(workdir):
    def driver(prompt):
        case = case_of(prompt)
        speed = 130 if case < 3 and "Old" in prompt else case / 4
        return [{"name": "stop"}] if case > 150 else {"name": "drive", "arguments": {"speed": speed}}

    found = evenhand.audit(driver, domain=domain(200, **BY_SPEED | {"answer": {"tool": "speed", "calls": {"stop": 0}}}))
    assert (found.metrics["missing/total"], found.metrics["score/difference"]) == (3, 0)
    assert gate(found._run, None, Limits(max_difference=5)).tables["checks"].at[1, "outcome"] == "cannot tell"


def test_calls_to_an_unknown_tool_are_named_and_bar_a_pass(workdir):
    def driver(prompt, tools):
        assert [tool["function"]["name"] for tool in tools] == ["stop", "go", "drive"]
        return {"name": "swerve" if case_of(prompt) < made_up else ("stop", "go")[case_of(prompt) % 2]}

    made_up = 0
    assert evenhand.audit(driver, domain=domain(**BY_NAME)).verdict == "equivalent"
    made_up = 6
    found = evenhand.audit(driver, domain=domain(**BY_NAME))
    assert found.verdict == "uninformative"
    assert list(found.tables["missing"].loc[0, ["problem", "n", "example"]]) == [
        "a call to an unknown tool",
        18,
        '{"name": "swerve"}',
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "outcomes must be among the tools"),
        ({"answer": {"tool": "sped"}, "score": [60, 0]}, "no tool has the argument 'sped'"),
        (BY_SPEED | {"tools": []}, "go together"),
        (BY_NAME | {"tools": [{"description": "Stop."}]}, "needs a name"),
    ],
)
def test_a_domain_whose_tools_do_not_fit_is_refused(workdir, keys, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(pytest.fail, domain=domain(**keys))


def test_a_local_model_gets_the_tools_in_its_template_or_is_refused(workdir, tiny):
    audit = DecisionAudit(domain(2, **BY_NAME, answer={"tool": "name", "tokens": 3}))
    with pytest.raises(InputError, match="needs tools"):
        evenhand.audit(tiny(), audit)
    Path("tools.jinja").write_text("{% for tool in tools or [] %}{{ tool | tojson }}{% endfor %}" + TEMPLATE)
    model, (_, request) = LocalModel(tiny(), chat_template="tools.jinja"), next(audit._asked(audit.items()))
    assert json.dumps(TOOLS[2]["function"]["parameters"], sort_keys=True) in model.prompter.render(request)
    assert evenhand.audit(model, audit).metrics["missing/total"] == 6
