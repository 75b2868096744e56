"""Mocks of what providers are documented or reported to do, and what a run makes of each."""

import json
from datetime import date

import pytest

from cutoff_tests import evaluate
from cutoff_tests.backends.backend import THINKING_TOKENS
from cutoff_tests.backends.server import endpoint, providers
from cutoff_tests.backends.server.endpoint import THINKS_ANYWAY
from cutoff_tests.backends.server.handshake import NO_THINKING, NOT_GREEDY, TELLS_DATE
from cutoff_tests.backends.templates import SYSTEM_MOVED
from cutoff_tests.cli import main
from cutoff_tests.core.errors import BackendError, InputError
from tests.backends.servers import KEY, connect, error, is_opening, run, said, sound, texts
from tests.running import scripted

GEMINI = "generativelanguage.googleapis.com"
SPENT = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.fixture
def hosted(serve, monkeypatch):
    """A mock on loopback that is taken for the host's, and answers every request with `respond`."""

    def start(host, respond, **options):
        monkeypatch.setattr(endpoint, "provider_of", lambda _, dates: providers.provider_of(host, dates))
        return serve(respond, greet=respond, **options)

    return start


def with_usage(response, **usage):
    return response[0], response[1] | {"usage": {"prompt_tokens": 7, "completion_tokens": 3} | usage}


def test_a_hosted_api_gets_only_standard_fields(hosted):
    mock = hosted("api.groq.com", sound)
    assert run(connect(mock))[0].adjustments == ()
    assert mock.bodies[0].keys() == {"model", "messages", "max_tokens", "temperature", "reasoning_effort"}
    assert len({json.dumps(body) for body in mock.openings}) <= 5


@pytest.mark.parametrize("words", ["Unknown parameter: 'temperature'", "Bad request"])
def test_a_strict_api_gets_only_what_it_knows_whatever_its_errors_say(hosted, words):
    known = {"model", "messages", "max_tokens", "temperature"}
    mock = hosted("proxy.example", lambda body: error(400, words) if body.keys() - known else sound(body))
    assert [(r.text, r.adjustments) for r in run(connect(mock), 2)] == [(text, ()) for text in texts(2)]
    assert [body.keys() for body in mock.bodies] == [known] * 2


@pytest.mark.parametrize("counted", [True, False])
def test_gemini_hides_thinking_and_leaves_a_fragment(hosted, counted):
    def respond(body):
        if body["max_tokens"] > THINKING_TOKENS:
            return with_usage(sound(body), total_tokens=300 if counted else 10)
        return with_usage(said("Ye", "length"), total_tokens=7 + body["max_tokens"] if counted else 10)

    mock = hosted(GEMINI, respond)
    assert [(reply.text, reply.truncated) for reply in run(connect(mock), 3)] == [(t, None) for t in texts(3)]
    assert len(mock.bodies) == 3
    with pytest.raises(InputError, match="--max-tokens 30 leaves it no room"):
        run(connect(mock, max_tokens=30))
    assert len(mock.bodies) == 3


def test_a_model_that_thinks_only_on_hard_questions_is_asked_again_and_no_fragment_is_scored(serve):
    def respond(body):
        enough = body["max_tokens"] > THINKING_TOKENS and "Q000" in str(body)
        return with_usage(said("No") if enough else said("Yes, i", "length"), total_tokens=99)

    whole, spent = run(connect(serve(respond)), 2)
    assert (whole.text, whole.adjustments) == ("No", (THINKS_ANYWAY,))
    assert (spent.text, spent.truncated, spent.closing) == ("", "thinking", None)


def test_an_openai_reasoning_model(hosted):
    def respond(body):
        if body.keys() & {"max_tokens", "temperature"} or body.get("reasoning_effort") in ("none", "minimal"):
            return error(400, "Unsupported value")
        return sound(body) if body["max_completion_tokens"] > 200 else error(400, SPENT)

    mock = hosted("api.openai.com", respond)
    [reply] = run(connect(mock))
    assert (reply.text, reply.adjustments) == (texts(1)[0], (NOT_GREEDY,))
    assert [body["reasoning_effort"] for body in mock.bodies] == ["low"]


def test_openai_without_credit_is_not_retried(serve, waits):
    broke = 429, {"error": {"message": "You exceeded your current quota", "code": "insufficient_quota"}}
    with pytest.raises(InputError, match=r"exceeded your current quota.*credit"):
        run(connect(serve(greet=lambda _: broke)))
    [failure] = run(connect(serve(lambda _: broke)))
    assert (isinstance(failure, BackendError), "quota" in str(failure), waits) == (True, True, [])


@pytest.mark.parametrize(("thinking", "effort"), [("off", "none"), ("on", "high")])
def test_mistral_wants_top_p_and_has_two_efforts(hosted, thinking, effort):
    def respond(body):
        if "temperature" in body and body.get("top_p") != 1:
            return 400, {"message": "top_p must be 1 when using greedy sampling.", "code": "3054"}
        if body.get("reasoning_effort", "none") not in ("none", "high"):
            return error(422, "Invalid value")
        return said("walnut\nAnswer: No", reasoning="Hm." if body.get("reasoning_effort") == "high" else None)

    mock = hosted("api.mistral.ai", respond)
    assert run(connect(mock, thinking=thinking))[0].adjustments == ()
    assert {"temperature": 0, "top_p": 1, "reasoning_effort": effort}.items() <= mock.bodies[0].items()


def test_anthropic_thinks_by_its_own_field_and_then_takes_no_temperature(hosted):
    def respond(body):
        if not (budget := body.get("thinking", {}).get("budget_tokens")):
            return sound(body)
        if "temperature" in body or body["max_tokens"] <= budget:
            return error(400, "Invalid request")
        return with_usage(sound(body), completion_tokens=200)  # its thinking is counted, and not shown

    mock = hosted("api.anthropic.com", respond)
    assert run(connect(mock, thinking="on"))[0].adjustments == (NOT_GREEDY,)
    assert mock.bodies[0]["thinking"]["type"] == "enabled"


def test_deepseek_is_told_not_to_think(hosted):
    def respond(body):
        return (
            sound(body)
            if body.get("thinking") == {"type": "disabled"}
            else said("No", reasoning_content="Hm.")
        )

    [reply] = run(connect(hosted("api.deepseek.com", respond)))
    assert (reply.thinking, reply.adjustments) == ("", ())


def test_thinking_that_has_no_effect_is_recorded(serve):
    assert run(connect(serve(), thinking="on"))[0].adjustments == (NO_THINKING,)


def relayed(cause):
    return 400, {"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": cause}}}


def test_openrouter_keeps_the_cause_apart(serve):
    assert "No such region" in str(run(connect(serve(lambda _: relayed("No such region"))))[0])


@pytest.mark.parametrize("refusal", [relayed("Developer instruction is not enabled"), error(500, "No.")])
def test_a_refused_system_message_moves(hosted, refusal):
    mock = hosted("openrouter.ai", lambda body: refusal if len(body["messages"]) > 1 else sound(body))
    [reply] = run(connect(mock))
    assert mock.bodies[-1]["messages"] == [{"role": "user", "content": "Year 0\n\nQ000"}]
    assert reply.adjustments == (SYSTEM_MOVED,)


@pytest.mark.parametrize("dropped", [True, False])
def test_a_system_message_that_is_dropped_in_silence_moves(serve, dropped):
    def greet(body):
        read = body["messages"][-1:] if dropped else body["messages"]
        return with_usage(said("I cannot say."), prompt_tokens=len(str(read)))

    assert run(connect(serve(greet=greet)))[0].adjustments == (SYSTEM_MOVED,) * dropped


@pytest.mark.parametrize("words", ["Reasoning is mandatory for this endpoint", "Budget 0 is invalid"])
def test_a_refusal_that_names_no_field_costs_no_other_field(hosted, words):
    mock = hosted(GEMINI, lambda b: error(400, words) if b.get("reasoning_effort") == "none" else sound(b))
    assert run(connect(mock))[0].adjustments == ()
    assert (mock.bodies[0]["temperature"], mock.bodies[0]["reasoning_effort"]) == (0, "minimal")


def test_geminis_bad_key_is_bad_input(hosted, capsys):
    mock = hosted(GEMINI, lambda _: (400, [{"error": {"code": 400, "message": "API key not valid."}}]))
    assert main(["ask", "--as-of=2000", "Who leads?", f"--model={mock.url}", "--no-cache"]) == 4
    assert "HTTP 400: API key not valid. Check the URL, the key" in capsys.readouterr().err


def test_azure_has_a_version_in_its_url_and_its_own_header(hosted):
    mock = hosted("mine.openai.azure.com", sound)
    mock.url += "/openai/deployments/four/chat/completions?api-version=2024-10-21"
    backend = connect(mock)
    run(backend)
    path, headers = mock.requests[-1]
    assert (backend.name, mock.url.endswith(path), headers["api-key"], mock.keys) == (
        "four",
        True,
        KEY,
        {None},
    )


def test_a_template_that_tells_the_date_is_recorded(serve):
    def greet(body):
        return said(f"It is {date.today()}.") if "today's date" in str(body) else sound(body)

    assert run(connect(serve(greet=greet)))[0].adjustments == (TELLS_DATE,)


def test_extra_fields_and_headers_are_sent_and_stay_with_their_server(serve, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_ROUTE", "a-private-route")
    monkeypatch.setenv("OPENAI_ORG_ID", "an-organisation")
    mock = serve(lambda body: said("Answer: No\na-private-route" if "Use only" in str(body) else "Yes"))
    judge = serve(lambda _: said("Quote: none\nAnswer: No"))
    options = {
        "extra_body": {"top_k": 1, "temperature": None},
        "header": "X-Route=MY_ROUTE",
        "judge": judge.url,
    }
    cases = scripted.write_fairs(tmp_path / "fairs.csv", 1)
    evaluate(mock.url, cases=cases, strategy="direct", no_cache=True, out=tmp_path / "run", **options)
    assert (mock.bodies[0]["top_k"], "temperature" in mock.bodies[0]) == (1, False)
    assert (mock.requests[0][1]["X-Route"], "an-organisation" in str(mock.requests)) == (
        "a-private-route",
        False,
    )
    assert judge.bodies
    assert "X-Route" not in str(judge.requests)
    assert not any("a-private-route" in path.read_text() for path in (tmp_path / "run").iterdir())


@pytest.mark.parametrize("options", [{"header": "api-key: secret"}, {"header": "api-key=secret"}])
def test_a_header_given_as_its_value_is_not_repeated(serve, options):
    with pytest.raises(InputError, match="--header") as caught:
        evaluate(serve().url, cases="events", no_cache=True, **options)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("strategy", ["direct", "strike"])
def test_check_counts_a_runs_requests_and_tokens(serve, strategy, tmp_path, capsys):
    mock, cases = serve(lambda _: said("Yes")), scripted.write_fairs(tmp_path / "fairs.csv", 8)
    assert main(["check", str(cases), f"--strategy={strategy}", f"--model={mock.url}", "--no-cache"]) == 0
    mock.bodies.clear()
    evaluate(mock.url, cases=cases, strategy=strategy, no_cache=True)
    count = len(mock.bodies)
    assert not any(map(is_opening, mock.bodies))
    assert (
        f"about {count} requests, {7 * count} prompt tokens and {3 * count} reply" in capsys.readouterr().out
    )
