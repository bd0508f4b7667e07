import base64
import json
import pickle
from pathlib import Path

import pytest

from runner.core.errors import EvalError, InvalidFiles
from runner.loading.config import read_config

SECRET = "s3cr3t-value-123"
HTTP = "type: http, url: 'http://localhost/ask'"
MODEL = "type: model, api: openai-chat, baseUrl: 'http://localhost/v1'"
FULL = """
    defaultTargets: staging
    gates: {minPassRate: 0.9}
    budget: {maxTime: 5m}
    limits:
      account: {concurrency: "${WIDTH:-200}"}
      unused: {concurrency: "${UNSET}"}
    warehouses:
      shop: {url: "sqlite:///shop.db"}
    targets:
      staging:
        type: http
        url: ${STAGING_URL}/ask
        params:
          temperature: ${HEAT:-0.5}
          account: "${WIDTH:-7}"
          sql: ${orders.total} $${HOME}
      gpt: {type: model, api: openai-chat, baseUrl: "http://localhost", model: 5.10, limits: account, warehouse: shop}
"""


@pytest.fixture
def read(write):
    return lambda text: read_config(write("evals.yaml", text))


@pytest.fixture
def problems(read):
    def problems(text):
        with pytest.raises(InvalidFiles) as raised:
            read(text)
        return raised.value.problems

    return problems


def test_only_what_is_used_needs_its_variables(read, tmp_path):
    file = pickle.loads(pickle.dumps(read(FULL)))
    assert (file.targets, file.default_targets, file.folder) == (("staging", "gpt"), ("staging",), tmp_path)
    assert (file.gates.min_pass_rate, file.budget.max_time) == (0.9, 300)
    config = file.resolve(targets=["gpt"], environ={})
    assert (list(config.targets), list(config.warehouses), list(config.limits)) == (["gpt"], ["shop"], ["account"])
    assert (config.targets["gpt"].model, config.limits_of(config.targets["gpt"]).concurrency) == ("5.10", 200)


def test_variables_are_typed_as_if_they_were_written_there(read):
    target = read(FULL).resolve(targets=["staging"], environ={"STAGING_URL": "http://h\n"}).targets["staging"]
    assert target.url == "http://h/ask"
    assert target.params == {"temperature": 0.5, "account": "7", "sql": "${orders.total} ${HOME}"}


@pytest.mark.parametrize(("environ", "state"), [({}, "not set"), ({"STAGING_URL": ""}, "empty")])
def test_a_missing_variable_is_named_with_its_line(read, environ, state):
    with pytest.raises(InvalidFiles, match=f"^evals.yaml:12: MISSING_VARIABLE: .* STAGING_URL is {state}$"):
        read(FULL).resolve(targets=["staging"], environ=environ)


ELSEWHERE = """
    limits:
      account:
        concurrency: 64
        requestsPerMinute: ${RATE}
    warehouses:
      shop: {url: "${SHOP_URL}"}
    targets:
      gpt:
        type: model
        api: ${API:-anthropic}
        baseUrl: ${BASE}/v1
        model: ${MODEL}
        apiKey: ${KEY}
        timeout: ${WAIT}
        retries: ${RETRIES:-1}
        stream: ${STREAM}
        price: {input: "${PRICE}", output: "${PRICE}"}
        params: {max_tokens: "${CAP}", user: "${KEY}", seed: 1}
        limits: account
        warehouse: shop
      other: {type: http, url: "${OTHER}"}
"""


def test_variables_that_are_set_only_elsewhere_stay_as_written(read):
    config = read(ELSEWHERE).resolve(targets=["gpt"], environ={"MODEL": "m", "RATE": "9"}, unset_ok=True)
    gpt, public = config.targets["gpt"], config.public["targets"]["gpt"]
    assert (gpt.base_url, gpt.model, gpt.api_key, config.warehouses["shop"].url) == (
        "${BASE}/v1",
        "m",
        "${KEY}",
        "${SHOP_URL}",
    )
    assert (gpt.timeout, gpt.retries, gpt.stream, gpt.price) == (120, 1, False, None)
    assert gpt.params == {"user": "${KEY}", "seed": 1}
    assert (config.limits["account"].concurrency, config.limits["account"].requests_per_minute) == (64, 9)
    assert (public["baseUrl"], public["timeout"], public["retries"]) == ("${BASE}/v1", "${WAIT}", 1)
    assert (public["params"]["max_tokens"], public["price"]["input"]) == ("${CAP}", "${PRICE}")


@pytest.mark.parametrize("limits", ["{concurrency: '${X}'}", "shared"])
def test_a_declared_limit_never_vanishes(read, limits):
    file = read(f"targets: {{a: {{type: demo, limits: {limits}}}}}\nlimits: {{shared: {{tokensPerMinute: '${{X}}'}}}}")
    with pytest.raises(InvalidFiles, match=r"^evals\.yaml:\d: MISSING_VARIABLE: .* X is not set$"):
        file.resolve(targets=["a"], environ={}, unset_ok=True)


def test_a_config_without_targets_cannot_run(read):
    with pytest.raises(EvalError, match='nothing under "targets"'):
        read("").choose([])


def test_a_wrong_value_is_refused_beside_unset_ones(read):
    with pytest.raises(InvalidFiles, match=r'^evals\.yaml:15: TYPE_MISMATCH: "retries"[^\n]*$'):
        read(ELSEWHERE).resolve(targets=["gpt"], environ={"RETRIES": "many", "RATE": "9"}, unset_ok=True)


@pytest.mark.parametrize(
    "field", ["api: '${X}'", "api: anthropic, warehouse: '${X}'", "api: anthropic, limits: '${X}'"]
)
def test_what_decides_the_shape_of_a_target_must_be_set_everywhere(read, field):
    file = read(f"targets: {{a: {{type: model, baseUrl: u, model: m, {field}}}}}")
    with pytest.raises(InvalidFiles, match=r"MISSING_VARIABLE: .* needs \$\{X\}"):
        file.resolve(targets=["a"], environ={}, unset_ok=True)


def test_the_variables_that_a_target_lacks(read):
    file = read(ELSEWHERE)
    lacking = ("BASE", "KEY", "WAIT", "STREAM", "PRICE", "CAP", "SHOP_URL", "RATE")
    assert file.unset_variables("gpt", {"MODEL": "m", "BASE": ""}) == lacking
    assert file.unset_variables("other", {"OTHER": "http://localhost"}) == ()


def test_a_variable_with_a_wrong_value(read):
    with pytest.raises(InvalidFiles, match=r'evals\.yaml:5: TYPE_MISMATCH: "concurrency"'):
        read(FULL).resolve(targets=["gpt"], environ={"WIDTH": "wide"})


def test_unknown_names_and_a_missing_file(read):
    with pytest.raises(EvalError, match='no target named "stagin"; did you mean "staging"'):
        read(FULL).resolve(targets=["stagin"])
    with pytest.raises(EvalError, match="evalrunner init"):
        read_config(Path("absent.yaml"))


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("target: {}", "UNKNOWN_FIELD", '"targets"'),
        ("targets: [a]", "TYPE_MISMATCH", "mapping"),
        ("targets: {a: {url: u}}", "MISSING_FIELD", "choose from http"),
        ("targets: {a: {type: htp}}", "INVALID_VALUE", '"http"'),
        ("targets: {a: {type: '${T}'}}", "INVALID_VALUE", "no variable"),
        ("targets: {a: {type: http}}", "MISSING_FIELD", '"url"'),
        ("targets: {a: {type: http, url: '${U}', timout: 1}}", "UNKNOWN_FIELD", '"timeout"'),
        ("targets: {a: {type: http, url: '${U:localhost}'}}", "INVALID_VALUE", "${NAME:-default}"),
        ("targets: {a: {type: demo, limits: {concurrency: 0}}}", "INVALID_VALUE", "greater than 0"),
        ("targets: {a: {type: demo, limits: acount}}\nlimits: {account: {}}", "UNKNOWN_LIMIT", '"account"?'),
        (f"targets: {{a: {{{MODEL}, model: m, warehouse: shop}}}}", "UNKNOWN_WAREHOUSE", "shop"),
        ("targets: {'a:b': {type: demo}}", "INVALID_VALUE", "colon"),
        ("defaultTargets: [b]", "UNKNOWN_TARGET", '"b"'),
        ("gates: {minPassRate: 90}", "INVALID_VALUE", "less than or equal to 1"),
        ("targets: {a: {type: demo, matrix: {buggy: true}}}", "TYPE_MISMATCH", "must list its values"),
        ("targets: {a: {type: demo, matrix: {bugy: [true, false]}}}", "UNKNOWN_FIELD", '"buggy"'),
        ("targets: {a: {type: demo, matrix: {limits: [{concurrency: 1}]}}}", "INVALID_VALUE", "name them"),
        ("targets: {a: {type: demo, matrix: {retries: [1]}}, a-1: {type: demo}}", "DUPLICATE_NAME", '"a-1"'),
        (f"targets: {{a: {{type: demo, matrix: {{retries: {[*range(1001)]}}}}}}}", "INVALID_VALUE", "limit of 1,000"),
    ],
    ids=lambda value: value[:50],
)
def test_errors(problems, text, code, words):
    [problem] = problems(text)
    assert (problem.code, problem.file, problem.line) == (code, "evals.yaml", 1)
    assert words in problem.message


def test_null_lifts_a_services_usual_limit(read):
    saiku = "type: saiku, url: 'http://localhost', username: u, password: p"
    file = read(f"targets: {{a: {{{saiku}, limits: {{requestsPerMinute: null}}}}, b: {{{saiku}, limits: {{}}}}}}")
    targets = file.resolve(targets="ab").targets
    assert [target.limits.requests_per_minute for target in targets.values()] == [None, 30]


def test_a_matrix_makes_named_targets(read):
    file = read(f"""
        defaultTargets: llm
        targets:
          plain: {{type: demo}}
          llm:
            <<: {{{MODEL}}}
            params: {{seed: 1, temperature: 9}}
            matrix:
              model: [gpt-5.4, "meta/llama3:8b"]
              systemPrompt: {{terse: Be brief.}}
              params.temperature: [0, 0.5]
    """)
    names = (
        "llm-gpt-5.4-terse-0",
        "llm-gpt-5.4-terse-0.5",
        "llm-meta-llama3-8b-terse-0",
        "llm-meta-llama3-8b-terse-0.5",
    )
    assert file.default_targets == file.choose([]) == names
    assert file.choose(["plain", "llm", names[0]]) == ("plain", *names)
    last = file.resolve(targets=names).targets[names[-1]]
    assert (last.model, last.system_prompt, last.params) == (
        "meta/llama3:8b",
        "Be brief.",
        {"seed": 1, "temperature": 0.5},
    )


def test_a_matrix_of_params_for_an_http_target(read):
    file = read(f"targets: {{a: {{{HTTP}, params: {{k: 1}}, matrix: {{params: {{x: {{m: one}}, y: {{m: two}}}}}}}}}}")
    params = {name: target.params for name, target in file.resolve(targets=file.targets).targets.items()}
    assert params == {"a-x": {"k": 1, "m": "one"}, "a-y": {"k": 1, "m": "two"}}


@pytest.mark.parametrize("written", ["${VALUE}", SECRET])
@pytest.mark.parametrize(
    "settings",
    [
        f"{MODEL}, model: m, apiKey: 'HERE'",
        "type: saiku, url: 'http://localhost', username: u, password: 'HERE'",
        f"{HTTP}, headers: {{Authorization: 'Bearer HERE'}}",
        f"{HTTP}, headers: {{X-Api-Key: 'HERE'}}",
        f"{HTTP}, headers: {{X-Gateway: 'Bearer HERE'}}",
        f"{HTTP}, headers: {{Cookie: 'a=HERE; b=c'}}",
        f"{HTTP}, body: {{auth: {{id: 'HERE'}}}}",
        f"{HTTP}, params: {{access_token: 'HERE'}}",
        "type: http, url: 'http://user:HERE@localhost/'",
        "type: http, url: 'http://HERE@localhost/'",
        "type: http, url: 'http://localhost/?v=1&api-key=HERE'",
    ],
)
def test_secrets_are_masked_by_position_and_by_value(read, settings, written):
    file = read(f"targets: {{a: {{{settings.replace('HERE', written)}}}}}")
    config = file.resolve(targets=["a"], environ={"VALUE": SECRET})
    assert SECRET in config.targets["a"].model_dump_json()
    assert SECRET not in json.dumps(config.public) + repr(config) + repr(file)
    assert config.secrets.mask(f"bad key {SECRET}") == "bad key ***"


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("postgresql://me:pw@db:5432/shop", "postgresql://***@db:5432/shop"),
        ("postgresql://me:p/w?@x@db/shop", "postgresql://***@db/shop"),
        ("postgresql://me@db/shop?password=pw&sslmode=require", "postgresql://me@db/shop?password=***&sslmode=require"),
        ("https://db:8443/@team/shop", "https://db:8443/@team/shop"),
    ],
)
def test_short_secrets_are_masked_in_urls(read, url, public):
    config = read(f"warehouses: {{w: {{url: '{url}'}}}}").resolve(warehouses=["w"])
    assert config.public["warehouses"]["w"]["url"] == public


def test_a_variable_is_secret_by_its_name_wherever_it_stands(read):
    file = read("targets: {a: {type: http, url: 'http://localhost/${HOOK_TOKEN}'}}")
    public = file.resolve(targets=["a"], environ={"HOOK_TOKEN": SECRET}).public
    assert public["targets"]["a"]["url"] == "http://localhost/***"


def test_basic_credentials_are_masked_as_they_are_sent(read):
    file = read("targets: {a: {type: saiku, url: 'http://localhost', username: admin, password: admin}}")
    secrets = file.resolve(targets=["a"]).secrets
    assert secrets.mask(f"admin sent {base64.b64encode(b'admin:admin').decode()}") == "admin sent ***"


def test_what_is_no_secret_stays_readable(read):
    file = read(f"targets: {{a: {{{MODEL}, model: '${{M}}', maxTokens: 9, params: {{sortKey: net_revenue}}}}}}")
    config = file.resolve(targets=["a"], environ={"M": "a-long-model-name"})
    public = config.public["targets"]["a"]
    assert (public["model"], public["maxTokens"], public["params"]) == (
        "a-long-model-name",
        9,
        {"sortKey": "net_revenue"},
    )


def test_an_error_quotes_no_secret(read):
    file = read("targets: {a: {type: demo, timeout: '${MY_TOKEN}'}}")
    with pytest.raises(InvalidFiles, match=r"'\*\*\*' is not a duration"):
        file.resolve(targets=["a"], environ={"MY_TOKEN": SECRET})
