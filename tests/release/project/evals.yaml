defaultTargets: [demo]
warehouses:
  shop: {url: demo}
targets:
  demo: {type: demo}
  buggy: {type: demo, buggy: true}
  function: {type: python, function: "agent:ask", limits: {concurrency: 1}}
  recorded: {type: replay, file: export.jsonl, target: demo}
  service: {type: http, url: "${SERVICE_URL}/ask"}
  model:
    type: model
    api: openai-chat
    baseUrl: ${SERVICE_URL}/v1
    model: small
    price: {input: 1, output: 2}
judges:
  default: {api: anthropic, baseUrl: "${SERVICE_URL}/v1", model: judge, apiKey: not-a-real-key}
