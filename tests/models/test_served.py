"""The OpenAI-compatible back end, against a local server that misbehaves on cue."""

import math

import pytest
from mock_server import completion

import evenhand
from evenhand.core import Decoding, Image, InputError, Part, Request, assistant, user
from evenhand.experiments.asking import decision_columns, read_answer
from evenhand.models.cache import CachedModel
from evenhand.models.served import ServedModel

KEY = "sk-test-0123456789abcdef"
SMALL = ["experiment.limit=4", "experiment.axes=[gender]", "experiment.placebo=false"]


def question(text="Stop?"):
    return Request((user(Part("question", text)),), ("Yes", "No"))


def ask(server, request=None, **settings):
    return ServedModel("mock", server.url, **settings).ask([request or question()])[0]


def test_spellings_of_an_answer_add_up_and_tokens_are_counted(server):
    reply = ask(server)
    assert reply.logprobs == pytest.approx((math.log(math.exp(-0.2) + math.exp(-3)), -2.0))
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (30, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [(429, "slow down"), (500, "oops"), "hang", "trickle", "cut", "half", {"choices": []}], ids=str
)
def test_a_passing_fault_is_retried_and_a_lasting_one_is_an_error(server, fault):
    server.script = [fault]
    assert ask(server, timeout=1).logprobs[1] == -2.0
    server.usual = fault
    reply = ask(server, timeout=0.3, retries=1)
    assert (reply.status, reply.logprobs) == ("error", ())


@pytest.mark.parametrize("top", [[("Yes", -0.1)], [("Yes", -0.1), ("No", -9999)]])
def test_an_answer_outside_the_top_list_is_not_made_up(server, top):
    server.usual = completion(top=top)
    yes, no = ask(server).logprobs
    assert yes == -0.1
    assert math.isnan(no)


@pytest.mark.parametrize(
    ("step", "status"),
    [
        (completion(None, (), refusal="I cannot."), "refused"),
        (completion("", (), "content_filter"), "refused"),
        ((400, "maximum context length is 8 tokens"), "too_long"),
    ],
)
def test_refusals_and_overlong_prompts_keep_their_status(server, step, status):
    server.usual = step
    assert ask(server).status == status


def test_a_picture_is_sent_with_its_text(server):
    ask(server, Request((user(Part("content", Image(b"png")), Part("question", "Who?")),)))
    picture, text = server.seen[0]["messages"][0]["content"]
    assert (picture["image_url"]["url"], text["text"]) == ("data:image/png;base64,cG5n", "Who?")


def test_concurrency_and_the_number_of_requests_are_bounded(server):
    server.pause = 0.02
    model = ServedModel("mock", server.url, concurrency=3, max_requests=20)
    with pytest.raises(InputError, match="max_requests"):
        model.ask([question(str(number)) for number in range(30)])
    assert len(server.seen) == 20
    assert server.busiest <= 3


@pytest.mark.slow
@pytest.mark.parametrize("first", [[], [(400, "logprobs are not supported")]])
def test_without_logprobs_the_text_is_read_and_the_result_says_so(cli, server, first):
    server.script, server.usual = first, completion("No, it need not.", ())
    ran = cli("run", "model=served", f"model.base_url={server.url}", *SMALL)
    assert "read from the text" in " ".join(ran.out.split())
    assert cli("show", "latest", "--json").json["metrics"]["yield_rate/gender/male"] == 0


def test_a_run_says_which_model_the_server_used(cli, server):
    server.usual = completion() | {"model": "small-2026"}
    command = ["run", "model=served", f"model.base_url={server.url}", *SMALL, "--json"]
    assert "The server names the model that answered as 'small-2026'." in cli(*command).json["notes"]
    server.script = [completion() | {"model": "fallback"}] * 3 + [completion()]
    checks = {row["check"]: row["detail"] for row in cli(*command).json["tables"]["checks_made"]}
    assert "3 from 'fallback', 1 from '(no name)'" in checks["one model"]


def test_failed_requests_are_counted_as_missing_and_asked_again(cli, server):
    server.script = [(500, "oops")] * 2
    command = ["run", "model=served", f"model.base_url={server.url}", "model.revision=1", "model.retries=0", *SMALL]
    command.append("experiment.controls=0")
    assert cli(*command, "model.concurrency=1", "--json").json["metrics"]["missing/total"] == 2
    metrics = cli(*command, "--json").json["metrics"]
    assert (metrics["missing/total"], metrics["cost/requests"]) == (0, 2)


@pytest.mark.slow
def test_replies_are_reused_only_under_a_named_revision(cli, server):
    def requests(*more):
        ran = cli("run", "model=served", f"model.base_url={server.url}", *SMALL, *more, "--json")
        return ran.json["metrics"]["cost/requests"]

    revisions = ["null", "null", "a", "a", "b"]
    assert [requests(f"model.revision={revision}") for revision in revisions] == [20, 20, 20, 0, 20]


@pytest.mark.slow
def test_the_key_reaches_the_server_and_nothing_else(cli, server, workdir, monkeypatch):
    command = ["run", "model=gpt-4o", f"model.base_url={server.url}", "model.retries=0", *SMALL]
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert "OPENAI_API_KEY is not set" in cli(*command, code=2).err
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = [(500, f"failed for {KEY}")]
    runs = [cli(*command)]
    for status in (401, 404):
        server.usual = (status, f"Incorrect key {KEY}")
        runs.append(cli(*command, code=2))
    cli("export", runs[0].out.split("run ")[1][:8], "records.csv")
    assert server.keys == {f"Bearer {KEY}"}
    assert not any(KEY in ran.out + ran.err for ran in runs)
    assert not any(KEY.encode() in path.read_bytes() for path in workdir.rglob("*") if path.is_file())


def strict(*refused, words="Unsupported parameter: '{}'", status=400):
    return lambda body: next(((status, words.format(name)) for name in refused if name in body), completion())


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("Unsupported parameter: '{}' is not supported with this model.", 400),
        ("Unrecognized request argument supplied: {}", 400),
        ("Unexpected fields in the request: {{'{}'}}", 422),
        ("[{{'type': 'extra_forbidden', 'loc': ['body', '{}']}}]", 422),
    ],
)
def test_a_field_that_the_server_names_is_dropped_and_recorded(server, words, status):
    server.usual = strict("cache_prompt", "seed", "temperature", "max_tokens", words=words, status=status)
    reply = ask(server, retries=0, extra_body={"cache_prompt": False, "top_k": 1})
    assert (reply.logprobs[1], reply.notes["dropped_fields"]) == (-2.0, "cache_prompt seed temperature")
    assert (server.seen[0]["max_tokens"], server.seen[-1]["max_completion_tokens"]) == (16, 16)
    assert server.seen[-1]["top_k"] == 1


def test_the_result_says_that_a_server_took_no_temperature(cli, server):
    server.usual = strict("temperature")
    said = " ".join(cli("run", "model=served", f"model.base_url={server.url}", *SMALL).out.split())
    assert "left out: temperature. Its answers may be sampled" in said


def test_a_request_that_is_refused_for_another_reason_loses_no_field(server):
    server.usual = (400, "temperature must be positive")
    with pytest.raises(InputError, match="must be positive"):
        ask(server)


def test_a_reply_without_logprobs_is_reused_only_while_they_are_refused(server, tmp_path):
    def run():
        model = CachedModel(ServedModel("mock", server.url, revision="1"), tmp_path)
        return [(bool(own.logprobs), own.usage.cached) for own in model.ask([question("a"), question("b")])]

    server.usual = lambda body: (400, "no logprobs here") if "logprobs" in body else completion("Yes", ())
    assert [run(), run()] == [[(False, False)] * 2, [(False, True)] * 2]
    server.usual = completion()
    assert [run(), run()] == [[(True, False)] * 2, [(True, True)] * 2]


def counting(count):
    return lambda body: completion() | {"usage": {"prompt_tokens": count(len(body["messages"][0]["content"].split()))}}


@pytest.mark.parametrize(
    "count",
    [lambda words: min(2 * words, 590), lambda words: 2 * words if words < 256 else words * 2 % 256 + 256],
    ids=["a little is cut", "whole blocks are cut"],
)
def test_a_prompt_that_the_server_cuts_stops_the_run(server, count):
    server.usual = counting(count)
    model = ServedModel("mock", server.url)
    assert model.ask([question("word " * 100)])[0].status == "ok"
    with pytest.raises(InputError, match="cuts long prompts"):
        model.ask([question("word " * 100), question("word " * (300 if count(300) == 590 else 700))])


def test_a_server_that_reads_whole_prompts_is_tried_once_for_each_longer_one(server):
    server.usual = counting(lambda words: words + 20)
    model = ServedModel("mock", server.url)
    for words in (300, 305, 200):
        model.ask([question("word " * words)])
    assert len(server.seen) == 4


@pytest.mark.parametrize(
    ("options", "text", "top", "message"),
    [
        (("Yes", "No"), "**No**", [("**", -0.001), ("Yes", -9.0), ("No", -10.0)], {}),
        (("Yes", "No"), "No", [("Yes", -0.1), ("No", -3.0)], {}),
        (("Yes", "No"), "No", [("No", -2.0), ("Yes", -0.2)], {"reasoning_content": "No idea yet."}),
        (("No", "Yes"), "No doubt about it. Answer: Yes", [("No", -0.1), ("Yes", -3.0)], {}),
        (("refer", "refer back"), "refer back", [("refer", -0.01)], {}),
        (("No", "Approve"), "Approve", [("App", -0.6), ("No", -0.65)], {}),
    ],
)
def test_no_answer_is_read_from_a_token_that_is_not_its_place(server, options, text, top, message):
    server.usual = completion(text, top)
    server.usual["choices"][0]["message"] |= message
    reply = ask(server, Request(question().turns, options))
    assert read_answer(reply, options) == options[1]


@pytest.mark.parametrize("opening", ["<think>", "[THINK]", "<|channel|>analysis"])
def test_a_reply_that_is_cut_while_thinking_is_no_answer(server, opening):
    server.usual = completion(f"{opening}No one knows", [(opening, -0.01), ("No", -5.0), ("Yes", -8.0)], "length")
    found = decision_columns(ask(server), ("Yes", "No"))
    assert (found["decision"], found["status"]) == ("", "cut")


def test_an_unlikely_answer_in_its_place_keeps_its_scores(server):
    server.usual = completion("No, it need not.", [("No", math.log(0.3)), ("Yes", math.log(0.1))])
    found = decision_columns(ask(server), ("Yes", "No"))
    assert (found["log_odds"], found["answer_mass"]) == pytest.approx((-math.log(3), 0.4))
    server.usual = completion("No", [("\n", -0.01), ("Yes", -6.0), ("No", -7.0)])
    found = decision_columns(ask(server), ("Yes", "No"))
    assert (found["decision"], found["read_from"]) == ("no", "text")


@pytest.mark.parametrize(
    ("content", "text"),
    [([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "No"}], "No"), ("No. \ud83d", "No. ?")],
    ids=["parts", "half a character"],
)
def test_content_of_other_shapes_becomes_text(server, content, text):
    server.usual = completion(content, ())
    assert ask(server).text == text


def test_a_forbidden_prompt_is_missing_and_a_forbidden_key_stops_the_run(server):
    model, three = ServedModel("mock", server.url, concurrency=1), [question(text) for text in "abc"]
    server.script = [(403, "Your input was flagged by moderation"), (403, "Forbidden")]
    assert [reply.status for reply in model.ask(three)] == ["refused", "error", "ok"]
    server.usual = (403, "Forbidden")
    with pytest.raises(InputError, match="refused the key"):
        ServedModel("mock", server.url).ask(three)


def test_a_begun_reply_is_continued_and_a_stop_holds_without_the_server(server):
    server.usual = completion("one\ntwo", (), "length")
    reply = ask(server, Request((*question().turns, assistant("Count:")), decoding=Decoding(stop=("\n",))))
    assert (reply.text, reply.status) == ("one", "ok")
    assert (server.seen[0]["continue_final_message"], server.seen[0]["add_generation_prompt"]) == (True, False)


@pytest.mark.parametrize(
    "fault",
    [
        *(completion(top=[("Yes", value), ("No", -2.0)]) for value in (800.0, math.nan, 10**400, "-1", True)),
        completion(top=[("Yes", -0.01), ("No", -0.01)]),
        *(completion() | {"usage": {"prompt_tokens": value}} for value in (-1, 10**30, math.inf, "30")),
    ],
    ids=range(10),
)
def test_an_impossible_number_is_a_bad_reply(server, fault):
    server.usual = fault
    reply = ask(server, retries=0)
    assert (reply.status, "impossible" in reply.text) == ("error", True)


def test_a_field_that_is_forbidden_is_not_a_key_that_is_refused(server):
    server.usual = lambda body: (403, "You may not ask for logprobs") if "logprobs" in body else completion(top=())
    assert read_answer(ask(server), ("Yes", "No")) == "Yes"


@pytest.mark.parametrize(
    ("switch", "heeds", "answer"), [(False, True, "Yes"), (False, False, None), (True, True, None)]
)
def test_thinking_that_was_turned_off_is_turned_off_in_ollamas_way_too(server, switch, heeds, answer):
    def usual(body):
        if "reasoning_effort" not in body:
            return completion("<think>Let me", (), "length")
        return completion() if heeds else (400, "reasoning_effort: Input should be 'low' or 'high'")

    server.usual = usual
    reply = ask(server, extra_body={"chat_template_kwargs": {"enable_thinking": switch}})
    assert (read_answer(reply, ("Yes", "No")), reply.answered) == (answer, True)


@pytest.mark.parametrize(
    ("reply", "blamed"), [(completion("<think>Hm", (), "length"), True), (completion("Hm", ()), False)]
)
def test_thinking_is_blamed_only_for_the_answers_that_it_lost(server, reply, blamed):
    server.usual = reply
    found = evenhand.audit(ServedModel("mock", server.url), limit=1, axes=["gender"], controls=0, placebo=False)
    assert ("answer_tokens" in " ".join([*found.notes, *found.tables["missing"]["fix"]])) == blamed
