# An example tracker with real figures. Try it: evalrunner screen examples/tracker.yaml
# The weights and gates are an opinion. The figures are these publishers', and go stale quickly:
#
# - LiveBench, release 2026-06-25 (github.com/LiveBench/new-livebench, commit 5b4fdee, CC BY-SA 4.0): data analysis,
#   instruction following and reasoning, each the mean of its tasks, and cost. These figures stay under that licence.
# - SCALE 2026-06 (github.com/actiontech/sql-llm-benchmark, commit 8a6af02, MIT): SQL. It tests reading SQL, not writing it.
# - LiteLLM 1.114.2's model catalogue (MIT): context windows and API features.
#
# Which of each publisher's entries belongs to a model is a model-made match. The remark beside each name gives the
# LiveBench entry, whose suffix is the reasoning effort that the scores and the cost are for.

asOf: 2026-06-25
normalization: min-max
missingScores: worst
shortlist: 3

capabilities:
  data_analysis: {benchmark: LiveBench Data Analysis, version: "2026-06-25", weight: 0.25}
  instruction_following: {benchmark: LiveBench IF, version: "2026-06-25", weight: 0.15}
  sql: {benchmark: SCALE SQL Understanding, version: "2026-06", weight: 0.2}
  reasoning: {benchmark: LiveBench Reasoning, version: "2026-06-25", weight: 0.15}
  # No openly licensed benchmark of long context covers these models. Name the one that you use, and add to each
  # model's scores:  long_context: {value: SCORE, source: WHERE, date: WHEN}
  # Until a model has one, the other capabilities share this weight.
  long_context: {benchmark: yours to choose, version: none, weight: 0.1}
  cost:
    benchmark: LiveBench USD per question
    version: "2026-06-25"
    weight: 0.15
    higherIsBetter: false
    scale: log
    fit: false

gates:
  minContextWindow: 250000
  structuredOutput: true
  toolCalling: true
  apiAvailable: true
  # Retention depends on your contract with each provider. Add `retentionDays: DAYS` to every model, and then turn
  # this on. A model that does not state it fails.
  # maxRetentionDays: 30

models:
  - name: claude-opus-4-5  # claude-opus-4-5-20251101-thinking-64k-high-effort
    contextWindow: 200000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 74.44, instruction_following: 62.55, reasoning: 80.09, sql: 83.5, cost: 0.4431}
  - name: claude-opus-4-7  # claude-opus-4-7-xhigh-effort
    contextWindow: 1000000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 78.26, instruction_following: 66.74, reasoning: 87.19, sql: 81.8, cost: 0.4042}
  - name: claude-sonnet-4-6  # claude-sonnet-4-6-thinking-auto-medium-effort
    contextWindow: 1000000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 77.95, instruction_following: 63.22, reasoning: 84.77, sql: 83.7, cost: 0.2235}
  - name: deepseek-v4-flash  # deepseek-v4-flash
    contextWindow: 1000000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 68.02, instruction_following: 63.14, reasoning: 70.58, sql: 74.9, cost: 0.0105}
  - name: gemini-3.1-pro-preview  # gemini-3.1-pro-preview-high
    contextWindow: 1048576
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 78.54, instruction_following: 79.10, reasoning: 84.00, sql: 84.0, cost: 0.2200}
  - name: glm-5.2  # glm-5.2
    contextWindow: 1000000
    # The catalogue does not say whether it has structured output.
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 73.74, instruction_following: 62.29, reasoning: 78.62, cost: 0.1644}
  - name: gpt-5.4  # gpt-5.4-xhigh
    contextWindow: 1050000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 79.31, instruction_following: 70.22, reasoning: 88.12, cost: 0.3020}
  - name: gpt-5.5  # gpt-5.5-xhigh
    contextWindow: 1050000
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 81.58, instruction_following: 70.73, reasoning: 89.65, sql: 84.2, cost: 0.3485}
  - name: qwen3.7-max  # qwen3.7-max
    contextWindow: 991808
    structuredOutput: true
    toolCalling: true
    apiAvailable: true
    scores: {data_analysis: 71.79, instruction_following: 74.04, reasoning: 83.34, sql: 83.7, cost: 0.1328}
