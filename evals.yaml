# Whom to ask, and where the ground truth is. The questions are in suites/.
# A variable from the environment is needed only when its target runs.

defaultTargets: [demo]

targets:
  # A small rule-based analyst, started on loopback for the run. It is no language model.
  demo:
    type: demo

  # The same analyst with two bugs, to show a regression: evalrunner run -t demo-buggy
  demo-buggy:
    type: demo
    buggy: true

  # Your own agent: set STAGING_URL, and STAGING_TOKEN if it wants one, then: evalrunner run -t staging
  # It gets a POST of {"question", "history"} and replies with {"answer", "rows", "steps"}.
  staging:
    type: http
    url: ${STAGING_URL}
    headers:
      Authorization: Bearer ${STAGING_TOKEN:-none}
    limits: {concurrency: 8}

# Where each case's referenceSql runs. Replace `demo` with a SQLAlchemy URL, such as sqlite:///shop.db.
warehouses:
  shop: {url: demo}

# When a run ends, say why each case failed. This runs more read-only queries, which a paid warehouse bills for.
explain: true

# Only the deterministic checks run. To have a model grade each trace against its case's
# `expectation` too, delete the next line and fill in the judge below it.
noJudge: true
# judges:
#   default:
#     api: anthropic                        # or openai-chat, openai-responses
#     baseUrl: https://api.anthropic.com/v1
#     model: claude-sonnet-4-6
#     apiKey: ${ANTHROPIC_API_KEY}
